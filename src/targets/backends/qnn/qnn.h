#pragma once

#include "targets/backends/backend.h"

namespace edgewise {

// Qualcomm's HTP: through ONNX Runtime's plugin, or on a phone through qnn-net-run.
extern const Backend kQnnBackend;

}  // namespace edgewise
