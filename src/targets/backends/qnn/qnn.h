#pragma once

#include "targets/backends/backend.h"

namespace edgewise {

// Qualcomm's HTP, through ONNX Runtime's QNN execution provider or, on a phone, qnn-net-run.
const Backend& qnn_backend();

}  // namespace edgewise
