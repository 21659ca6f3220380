// The float inputs that Winograd's method is trusted with, on the CPU and in OpenCL.
#pragma once

namespace edgewise::kernels {

// An output's rounding error grows with the largest input of its tile. That may be this many times the
// largest in the output's own window, or this many times 1, and leave it about four digits.
inline constexpr float kWinogradSpread = 256;
// Past this, even inputs that are all alike go to the direct method, well before a transform could overflow.
inline constexpr float kLargestWinogradInput = 0x1p24f;

}  // namespace edgewise::kernels
