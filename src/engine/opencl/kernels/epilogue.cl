// The epilogue of every convolution: bias, requantization, residual and activation. A tensor that the step
// lacks has a stand-in, which is never read. `ends` is the output's clamp or rounding, the activation's alpha
// and beta, and the residual's zero point.
#include "functions.cl"

#define EPILOGUE                                                                                      \
  OUTPUT(y), INPUT(bias), INPUT(scales), INPUT(multipliers), INPUT(residual_scales), INPUT(residual), \
      int residual_pitch, float8 ends, float8 add
#define PASS_EPILOGUE                                                                          \
  PASS(y), PASS(bias), PASS(scales), PASS(multipliers), PASS(residual_scales), PASS(residual), \
      residual_pitch, ends, add

#ifndef ACTIVATION
#define ACTIVATION(x, parameters) (x)
#endif
#ifdef IS_UNPADDED
#define PER_CHANNEL(t) gather(t, channel, 1, count, 0)
#else
#define PER_CHANNEL(t) load(t, channel)
#endif
#ifdef ROUNDS
#define NARROWED(x) rounded(x, ends.lo)
#else
#define NARROWED(x) bounded(x, ends.s01)
#endif

// Writes `count` channels of one pixel to y[at]. The per-channel constants are padded for whole vectors.
INLINE void finish(EPILOGUE, Vector sum, int at, int pixel, int channel, int count) {
#ifdef HAS_RESIDUAL
  const Vector other = gather(residual, pixel * residual_pitch + channel, 1, count, 0);
#endif

#ifdef HAS_MULTIPLIERS  // ops::Epilogue
  sum = fma(sum, PER_CHANNEL(scales), PER_CHANNEL(bias));
#if defined(HAS_RESIDUAL) && defined(RESIDUAL_LAST)
  sum = fma(other - ends.s6, load(residual_scales, channel), ACTIVATION(sum, ends.s45));
#elif defined(HAS_RESIDUAL)
  sum = ACTIVATION(fma(other - ends.s6, load(residual_scales, channel), sum), ends.s45);
#else
  sum = ACTIVATION(sum, ends.s45);
#endif
  sum = NARROWED(sum * load(multipliers, channel));
#else
#if defined(HAS_SCALES)
  sum = scaled_and_shifted(sum, PER_CHANNEL(scales), PER_CHANNEL(bias));
#elif defined(HAS_BIAS)
  sum += load(bias, channel);
#endif
#if defined(HAS_RESIDUAL) && defined(ROUNDS)
  sum = quantized_add(NARROWED(sum), other, add);
#elif defined(HAS_RESIDUAL)
  sum = NARROWED(sum + other);
#else
  sum = NARROWED(sum);
#endif
  sum = ACTIVATION(sum, ends.s45);
#endif
  scatter(y, at, 1, count, sum);
}
