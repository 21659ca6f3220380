#pragma once

#include <optional>
#include <string_view>

#include "base/error.h"

namespace edgewise::formats {

// Where the first bytes of a file show it to be something other than a model that we read, says what and how
// to get a model from it.
std::optional<Error> recognize_other_file(std::string_view contents);

}  // namespace edgewise::formats
