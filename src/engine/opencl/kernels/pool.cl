// A work-item makes a vector of one pixel's channels. `sizes` are the input's height and width, and the
// output's. `rows` and `columns` are the window's size, stride, dilation and padding. An average's divisor
// counts the taps within `counted`: the first row and the one past the last, and likewise the columns.
#include "functions.cl"

// The first tap at or past `position`, of a window that starts at `start`.
INLINE int tap_from(int position, int start, int4 window) {
  const int distance = max(position - start, 0);
  return min(window.z == 1 ? distance : (distance + window.z - 1) / window.z, window.x);
}

kernel void pool(INPUT(x), OUTPUT(y), int x_pitch, int y_pitch, int pixels, int channels, int4 sizes,
                 int4 rows, int4 columns, int4 counted, float input_zero, float scale, float4 rounding) {
  const int channel = get_global_id(0) * WIDTH, pixel = get_global_id(1), count = channels - channel;
  if (count <= 0 || pixel >= pixels) return;
  const int line = pixel / sizes.w, image = line / sizes.z;
  const int top = line % sizes.z * rows.y - rows.w, left = pixel % sizes.w * columns.y - columns.w;
  const int first_column = tap_from(0, left, columns), end_column = tap_from(sizes.y, left, columns);

#ifdef AVERAGES
  Vector total = 0;
#else
  Vector total = -INFINITY;
#endif
  for (int i = tap_from(0, top, rows), end = tap_from(sizes.x, top, rows); i < end; ++i) {
    const int start = (image * sizes.x + top + i * rows.z) * sizes.y + left;
    for (int j = first_column; j < end_column; ++j) {
      const Vector value = gather(x, (start + j * columns.z) * x_pitch + channel, 1, count, 0);
#ifdef AVERAGES
      total += value - input_zero;
#else
      total = larger(total, value);
#endif
    }
  }
#ifdef AVERAGES
  const float taps = (float)(tap_from(counted.y, top, rows) - tap_from(counted.x, top, rows)) *
                     (tap_from(counted.w, left, columns) - tap_from(counted.z, left, columns));
  total *= scale / max(taps, 1.0f);
#endif
#ifdef ROUNDS
  total = rounded(total, rounding);
#endif
  scatter(y, pixel * y_pitch + channel, 1, count, total);
}
