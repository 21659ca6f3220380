// The parts from which kernels_for() builds each instruction set's table. Sets that differ only in how
// they multiply share all the others.
#pragma once

#include "engine/kernels/kernels.h"

namespace edgewise::kernels {

// A list that is empty leaves the base set's in place.
struct MatrixKernels {
  std::span<const GemmKernel<float>> f32;
  std::span<const GemmKernel<Half>> f16;
  std::span<const GemmKernel<int16_t>> i16;
  std::span<const GemmKernel<uint8_t>> u8;
};

// All but the matrix kernels.
extern const Kernels kAvx2Vectors, kAvx512Vectors, kNeonVectors;
extern const DepthwiseDots kAvxVnniDepthwise, kAvx512VnniDepthwise, kNeonDotDepthwise;

extern const MatrixKernels kAvx2Matrices, kAvxVnniMatrices, kAvx512Matrices, kAvx512VnniMatrices;
extern const MatrixKernels kNeonMatrices, kNeonFp16Matrices, kNeonDotMatrices, kNeonI8mmMatrices;

}  // namespace edgewise::kernels
