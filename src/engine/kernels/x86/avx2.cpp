// AVX2 with FMA: 16 registers of 8 floats.
#define HWY_BASELINE_TARGETS HWY_AVX2
#define HWY_COMPILE_ONLY_STATIC

#include "engine/kernels/sets.h"
#include "engine/kernels/vector/table.h"

namespace edgewise::kernels {

constinit const Kernels kAvx2Vectors = N_AVX2::vector_kernels();
constinit const DepthwiseDots kAvxVnniDepthwise = N_AVX2::kDepthwiseDots;

}  // namespace edgewise::kernels
