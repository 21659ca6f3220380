#pragma once

#include "workflow/results/results.h"

namespace edgewise {

// What to try where no quantized variant keeps the budgets. Empty where one does.
Strings next_steps(const DeviceResults& group);

}  // namespace edgewise
