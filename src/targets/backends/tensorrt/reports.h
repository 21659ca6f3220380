// Reads the files that trtexec exports.
#pragma once

#include "targets/backends/common/profile.h"

namespace edgewise {

// --exportTimes: for each inference, the seconds from the start of the inputs' copy to the end of the
// outputs'.
Result<std::vector<double>> read_trtexec_times(std::string_view json);
// --exportProfile.
Result<TimedSteps> read_trtexec_profile(std::string_view text);

}  // namespace edgewise
