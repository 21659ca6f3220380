#include "engine/opencl/options.h"

#include "base/dtype.h"
#include "base/text.h"

namespace edgewise::opencl {
namespace {

template <class Enum>
Result<void> set_choice(Enum& choice, std::string_view value) {
  if (parse_name(value, choice)) return {};
  return invalid("unknown value '{}'", value).hint("choose from: {}", join(names_of(choice)));
}

}  // namespace

Result<void> Options::set(std::string_view name, std::string_view value) {
  if (name == "opencl-precision") return set_choice(precision, value);
  if (name == "opencl-memory") return set_choice(reading, value);
  if (name == "opencl-library" || name == "opencl-device") {
    (name == "opencl-library" ? library : device) = value;
  } else if (name == "check-bounds" || name == "no-fallback") {
    if (!value.empty()) return invalid("this switch takes no value");
    checks_bounds = checks_bounds || name == "check-bounds";
    may_fall_back = may_fall_back && name != "no-fallback";
  } else if (name == "launch-limit") {
    const double milliseconds = parse_decimal(value).value_or(0);
    if (milliseconds < 0.01 || milliseconds > 1e6)
      return invalid("'{}' is not a number of milliseconds from 0.01 to 1000000", value);
    launch_seconds = milliseconds / 1000;
  } else {
    return invalid("there is no such option");
  }
  return {};
}

}  // namespace edgewise::opencl
