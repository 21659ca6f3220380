#pragma once

#include <string>
#include <string_view>

namespace edgewise {

// Whether the text starts with a scheme, such as "https://".
bool is_url(std::string_view text);

// A path as it is, or a URL without the parts that may be secret: its user, password, query and fragment.
std::string public_name(std::string_view path_or_url);

}  // namespace edgewise
