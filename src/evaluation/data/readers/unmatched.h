// Labels without a sample, and samples without a label. Both change a metric without an error, so they get
// warnings.
#pragma once

#include <functional>
#include <set>

#include "base/file.h"

namespace edgewise {

// A count, with the first few names in sorted order.
struct NameCounter {
  int64_t count = 0;
  std::set<std::string> first;

  void add(const std::string& name, int64_t times = 1);
  std::string examples() const;
  // Appends "2 images have no label (a.jpg, b.jpg)", unless the count is 0.
  void warn(std::vector<std::string>& warnings, std::string_view singular, std::string_view plural) const;
};

// A list's own folder may hold anything, so there only the folders of its files are searched.
enum class Search { kWholeFolder, kBesideListed };

// Warns of the files in `list` that are missing, and of the samples that it leaves out. `listed` are relative
// to `folder`, and there is at least one.
std::vector<std::string> compare_with_folder(const std::vector<std::string>& listed, const Path& folder,
                                             Search search, const Path& list);

}  // namespace edgewise
