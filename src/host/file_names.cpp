#include "host/file_names.h"

#include <algorithm>

#include "base/file.h"
#include "base/hash.h"

namespace edgewise {

std::string name_for_file(std::string_view text) {
  constexpr size_t kLongest = 60;
  std::string name(text.substr(0, kLongest));
  std::ranges::replace_if(
      name, [](unsigned char c) { return !std::isalnum(c) && c != '-' && c != '.'; }, '_');
  if (name.starts_with('.') || name.starts_with('-')) name[0] = '_';
  return name == text ? name : fmt::format("{}-{:06x}", name, Hash::of(bytes_of(text)).low >> 40);
}

}  // namespace edgewise
