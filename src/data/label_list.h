#pragma once

#include <string>
#include <vector>

#include "base/file.h"

namespace edgewise {

struct ListedImage {
  static constexpr int64_t kNoLabel = -1;

  std::string name;  // relative to the images' folder, or absolute
  int64_t label = kNoLabel;
};

// Whether the name ends as an image's does. That includes kinds which we cannot decode, so that those are
// reported and not passed over.
bool has_image_extension(std::string_view name);

// Reads lines that each hold an image's name and its class index, or else names alone. There is at least one,
// and at least one of the images is in `folder`. Errors give the line, but not the list's own name.
Result<std::vector<ListedImage>> parse_label_list(std::string_view contents, const Path& folder);

}  // namespace edgewise
