// The epilogue of every convolution: bias, requantization, residual and activation. A tensor that the step
// lacks has a stand-in, which is never read. `ends` is the output's clamp or rounding, and then the
// activation's alpha and beta.
#include "functions.cl"

#define EPILOGUE \
  OUTPUT(y), INPUT(bias), INPUT(scales), INPUT(residual), int residual_pitch, float8 ends, float8 add
#define PASS_EPILOGUE PASS(y), PASS(bias), PASS(scales), PASS(residual), residual_pitch, ends, add

// Writes `count` channels of one pixel to y[at]. The bias and the scales are padded for whole vectors.
INLINE void finish(EPILOGUE, Vector sum, int at, int pixel, int channel, int count) {
#if defined(HAS_SCALES)
  sum = scaled_and_shifted(sum, load(scales, channel), load(bias, channel));
#elif defined(HAS_BIAS)
  sum += load(bias, channel);
#endif
#ifdef ROUNDS
  sum = rounded(sum, ends.lo);
#endif
#ifdef HAS_RESIDUAL
  const Vector other = gather(residual, pixel * residual_pitch + channel, 1, count, 0);
#ifdef ROUNDS
  sum = quantized_add(sum, other, add);
#else
  sum += other;
#endif
#endif
#ifndef ROUNDS
  sum = bounded(sum, ends.s01);
#endif
#ifdef ACTIVATION
  sum = ACTIVATION(sum, ends.s45);
#endif
  scatter(y, at, 1, count, sum);
}
