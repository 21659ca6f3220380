// AVX-512 (F, BW, DQ and VL): 32 registers of 16 floats.
#define HWY_BASELINE_TARGETS HWY_AVX3
#define HWY_COMPILE_ONLY_STATIC

#include "engine/kernels/sets.h"
#include "engine/kernels/vector/table.h"

namespace edgewise::kernels {

constinit const Kernels kAvx512Vectors = N_AVX3::vector_kernels();
constinit const DepthwiseDots kAvx512VnniDepthwise = N_AVX3::kDepthwiseDots;

}  // namespace edgewise::kernels
