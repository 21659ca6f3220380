// The range of float inputs for which Winograd's method is accurate, on the CPU and in OpenCL.
#pragma once

namespace edgewise::kernels {

// An output's rounding error grows with the largest input of its tile. About four digits remain if that input
// is at most this many times 1, or this many times the largest input in the output's own window.
inline constexpr float kWinogradSpread = 256;
// Larger inputs always go to the direct method, well before a transform could overflow.
inline constexpr float kMaxWinogradInput = 0x1p24f;

}  // namespace edgewise::kernels
