#pragma once

#include <string>
#include <string_view>

namespace edgewise {

// Text that is safe as a part of a file's name. Different texts stay different.
std::string name_for_file(std::string_view text);

}  // namespace edgewise
