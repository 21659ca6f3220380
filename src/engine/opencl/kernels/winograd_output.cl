// The last stage of Winograd's method: the SIDE * SIDE products of a tile become its TILE x TILE pixels. x is
// [SIDE * SIDE, tile, channel].
//
// A tile with outliers among its inputs is convolved directly, as on the CPU (runtime/conv/outliers.h).
#include "epilogue.cl"
#include "winograd.cl"

// In place: SIDE vectors that are `step` apart become the first TILE of them.
INLINE void transform(Vector* v, int step) {
  const Vector sum = v[step] + v[2 * step], difference = v[step] - v[2 * step];
#if TILE == 2
  v[0] += sum;
  v[step] = difference - v[3 * step];
#else
  const Vector far_sum = v[3 * step] + v[4 * step], far_difference = v[3 * step] - v[4 * step];
  v[0] += sum + far_sum;
  v[step] = difference + 2.0f * far_difference;
  v[2 * step] = sum + 4.0f * far_sum;
  v[3 * step] = difference + 8.0f * far_difference + v[5 * step];
#endif
}

// Where a tap of the window of an output pixel lies in the layer's input, or -1 in the padding. `shape` is
// that input's height, width, channels and pitch, and `corner` the window's first row and column, and its
// image.
INLINE int tap_offset(int4 shape, int4 corner, int tap) {
  const int i = corner.x + tap / 3, j = corner.y + tap % 3;
  return (uint)i < (uint)shape.x && (uint)j < (uint)shape.y
             ? ((corner.z * shape.x + i) * shape.y + j) * shape.w
             : -1;
}

INLINE bool window_reaches(INPUT(source), int4 shape, int4 corner, float threshold) {
  for (int tap = 0; tap < 9; ++tap) {
    const int at = tap_offset(shape, corner, tap);
    for (int k = 0; at >= 0 && k < shape.z; ++k) {
      if (fabs(load_one(source, at + k)) >= threshold) return true;
    }
  }
  return false;
}

// w is [tap, input channel, output channel].
INLINE Vector direct_sum(INPUT(source), INPUT(w), int4 shape, int4 corner, int channel, int channels) {
  Vector sum = 0;
  for (int tap = 0; tap < 9; ++tap) {
    const int at = tap_offset(shape, corner, tap);
    for (int k = 0; at >= 0 && k < shape.z; ++k)
      sum += load_one(source, at + k) * load(w, (tap * shape.z + k) * channels + channel);
  }
  return sum;
}

// `sizes` are the output's height and width, and the tiles down and across an image. `limits` are the two
// constants of kernels/winograd_limits.h.
kernel void winograd_output(INPUT(x), INPUT(magnitudes), INPUT(source), INPUT(w), EPILOGUE, int x_step,
                            int y_pitch, int tiles, int channels, int4 sizes, int4 shape, int2 padding,
                            float2 limits) {
  const int tile = get_global_id(1);
  if (get_global_id(0) * WIDTH >= channels || tile >= tiles) return;
  const Chunk chunk = chunk_of(get_global_id(0), channels);
  const int line = tile / sizes.w, image = line / sizes.z;
  const int top = line % sizes.z * TILE, left = tile % sizes.w * TILE;

  WIDE(int) bits = 0;
  for (int i = 0, count = (shape.z + WIDTH - 1) / WIDTH; i < count; i += WIDTH)
    bits = max(bits, magnitude_bits(gather(magnitudes, tile * shape.z + i, 1, count - i, 0)));
  const float largest = largest_magnitude(bits);
  if (!(largest <= limits.x)) {
    const int columns = min(TILE, sizes.y - left), pixels = min(TILE, sizes.x - top) * columns;
    const int4 first = (int4)(top - padding.x, left - padding.y, image, 0);
    bool has_outliers = !(largest <= limits.y);
    for (int i = 0; i < pixels && !has_outliers; ++i) {
      const int4 corner = first + (int4)(i / columns, i % columns, 0, 0);
      has_outliers = !window_reaches(PASS(source), shape, corner, largest / limits.x);
    }
    for (int i = 0; i < pixels && has_outliers; ++i) {
      const int4 corner = first + (int4)(i / columns, i % columns, 0, 0);
      const int pixel = (image * sizes.x + top + i / columns) * sizes.y + left + i % columns;
      finish(PASS_EPILOGUE, direct_sum(PASS(source), PASS(w), shape, corner, chunk.first, channels),
             pixel * y_pitch + chunk.first, pixel, chunk.first, chunk.count);
    }
    if (has_outliers) return;
  }

  Vector patch[SIDE * SIDE];
  UNROLL for (int j = 0; j < SIDE; ++j) {
    UNROLL for (int i = 0; i < SIDE; ++i) {
      patch[i * SIDE + j] = load(x, (i * SIDE + j) * x_step + tile * channels + chunk.first);
    }
    transform(patch + j, SIDE);
  }
  UNROLL for (int i = 0; i < TILE; ++i) {
    transform(patch + i * SIDE, 1);
    UNROLL for (int j = 0; j < TILE; ++j) {
      const int pixel = (image * sizes.x + top + i) * sizes.y + left + j;
      if (top + i < sizes.x && left + j < sizes.y)
        finish(PASS_EPILOGUE, patch[i * SIDE + j], pixel * y_pitch + chunk.first, pixel, chunk.first,
               chunk.count);
    }
  }
}
