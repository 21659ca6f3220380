// A work-item makes a vector of channels for PIXELS neighbours in a row. Their windows overlap, and since
// their COLUMNS, STRIDE and DILATION are known here, each input is loaded once. Weights are [tap, channel].
#include "epilogue.cl"

#define SPAN ((PIXELS - 1) * STRIDE + (COLUMNS - 1) * DILATION + 1)

// `sizes` are the input's height and width, and the output's. `rows` is the window's size, stride, dilation
// and padding.
kernel void depthwise(INPUT(x), INPUT(w), EPILOGUE, int x_pitch, int y_pitch, int images, int channels,
                      int4 sizes, int4 rows, int padding, float input_zero) {
  const int runs = (sizes.w + PIXELS - 1) / PIXELS, run = get_global_id(1);
  if (get_global_id(0) * WIDTH >= channels || run >= images * sizes.z * runs) return;
  const Chunk chunk = chunk_of(get_global_id(0), channels);
  const int line = run / runs, column = (run - line * runs) * PIXELS;
  const int image = images == 1 ? 0 : line / sizes.z, top = (line - image * sizes.z) * rows.y - rows.w;
  const int left = column * STRIDE - padding;

  Vector sums[PIXELS];
  UNROLL for (int m = 0; m < PIXELS; ++m) sums[m] = 0;
  for (int tap_row = 0; tap_row < rows.x; ++tap_row) {
    const int i = top + tap_row * rows.z;
    if ((uint)i >= (uint)sizes.x) continue;
    Vector weights[COLUMNS];
    UNROLL for (int tap = 0; tap < COLUMNS; ++tap) {
      weights[tap] = load(w, (tap_row * COLUMNS + tap) * channels + chunk.first);
    }
    const int start = ((image * sizes.x + i) * sizes.y + left) * x_pitch + chunk.first;
    UNROLL for (int j = 0; j < SPAN; ++j) {
      const bool is_inside = (uint)(left + j) < (uint)sizes.y;
      Vector value = load(x, is_inside ? start + j * x_pitch : PADDING(x));
#ifdef HAS_SCALES
      value -= is_inside ? input_zero : 0.0f;
#endif
      UNROLL for (int m = 0; m < PIXELS; ++m) {
        const int reach = j - m * STRIDE;
        if (reach >= 0 && reach % DILATION == 0 && reach / DILATION < COLUMNS)
          sums[m] += value * weights[reach / DILATION];
      }
    }
  }

  const int pixel = line * sizes.w + column;
  UNROLL for (int m = 0; m < PIXELS; ++m) {
    if (column + m < sizes.w)
      finish(PASS_EPILOGUE, sums[m], (pixel + m) * y_pitch + chunk.first, pixel + m, chunk.first,
             chunk.count);
  }
}
