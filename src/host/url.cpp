#include "host/url.h"

#include <algorithm>
#include <cctype>

namespace edgewise {

bool is_url(std::string_view text) {
  const size_t end = text.find("://");
  return end != std::string_view::npos && end > 0 &&
         std::all_of(text.begin(), text.begin() + end, [](unsigned char c) { return std::isalnum(c); });
}

std::string public_name(std::string_view path_or_url) {
  if (!is_url(path_or_url)) return std::string(path_or_url);
  std::string name(path_or_url.substr(0, path_or_url.find_first_of("?#")));
  const size_t host = name.find("://") + 3, at = name.rfind('@', name.find('/', host));
  if (at != std::string::npos) name.erase(host, at + 1 - host);
  return name;
}

}  // namespace edgewise
