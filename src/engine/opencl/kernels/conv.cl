// A convolution as a matrix product whose rows are gathered from under the window. A work-item keeps the sums
// of PIXELS pixels and a panel of VECTORS vectors of output channels in registers, and takes DEPTH (1 or 4)
// input channels at a time. Weights are [group, panel, tap, input channel, PANEL].
//
// With DOT_PRODUCTS the sums are int32, and a word of four input channels takes the place of one channel.
// Each panel of weights then starts with a row of initial sums, which cancel the input's zero point.
#include "epilogue.cl"

#define PANEL (VECTORS * WIDTH)
#define EACH_PIXEL UNROLL for (int m = 0; m < PIXELS; ++m)
#define EACH_VECTOR UNROLL for (int n = 0; n < VECTORS; ++n)

#ifdef DOT_PRODUCTS
#include "dot_product.cl"
typedef Ints Sums;
#define MULTIPLY_ADD(x, w, sum) WIDE(dots)(w, x, sum)
#else
typedef Vector Sums;
#define MULTIPLY_ADD(x, w, sum) ((sum) + (x) * (w))
#endif

// Adds one input channel, whose value in pixel m is `value`.
#define ACCUMULATE(value)                                                            \
  {                                                                                  \
    Sums weights[VECTORS];                                                           \
    EACH_VECTOR weights[n] = load(w, weight + n * WIDTH);                            \
    EACH_PIXEL EACH_VECTOR sums[m][n] = MULTIPLY_ADD(value, weights[n], sums[m][n]); \
    weight += PANEL;                                                                 \
  }

// What a loaded value is corrected by, inside the image and outside it, where zeros are read.
#ifdef DOT_PRODUCTS
// One XOR turns those zeros into the zero point, and subtracts INPUT_SHIFT (0 or 128) from each byte.
typedef uint Zero;
#define ZERO_INSIDE (INPUT_SHIFT * 0x01010101u)
#define ZERO_OUTSIDE (((uint)input_zero ^ INPUT_SHIFT) * 0x01010101u)
#define CORRECTED(value) ((value) ^ zero[m])
#else
typedef float Zero;
#define ZERO_INSIDE input_zero
#define ZERO_OUTSIDE 0
#ifdef HAS_SCALES
#define CORRECTED(value) ((value)-zero[m])
#else
#define CORRECTED(value) (value)
#endif
#endif

// `x_steps` and `y_steps` are the strides of images, rows, columns and groups. `rows` and `columns` are the
// window's size, stride, dilation and padding; `sizes` the input's height and width, and the output's.
kernel void conv(INPUT(x), INPUT(w), EPILOGUE, int4 x_steps, int4 y_steps, int pixels, int groups, int inputs,
                 int outputs, int4 sizes, int4 rows, int4 columns, float input_zero) {
  const int panels = (outputs + PANEL - 1) / PANEL, panel = get_global_id(0);
  const int first = get_global_id(1) * PIXELS;
  if (panel >= groups * panels || first >= pixels) return;
  const int group = groups == 1 ? 0 : panel / panels, channel = (panel - group * panels) * PANEL;

  // Pixels past the last one repeat it, and are not stored.
  int from[PIXELS], to[PIXELS];
#ifdef POINTWISE
  const int taps = 1;
  EACH_PIXEL from[m] = min(first + m, pixels - 1) * x_steps.z + group * x_steps.w;
  EACH_PIXEL to[m] = (first + m) * y_steps.z;
#else
  const int taps = rows.x * columns.x;
  int top[PIXELS], left[PIXELS], tap_row = 0, tap_column = 0;
  int column = first % sizes.w, row = first / sizes.w % sizes.z, image = first / sizes.w / sizes.z;
  EACH_PIXEL {
    from[m] = image * x_steps.x + group * x_steps.w;
    to[m] = image * y_steps.x + row * y_steps.y + column * y_steps.z;
    top[m] = row * rows.y - rows.w;
    left[m] = column * columns.y - columns.w;
    if (first + m + 1 < pixels && ++column == sizes.w) {
      column = 0;
      if (++row == sizes.z) row = 0, ++image;
    }
  }
#endif

  Sums sums[PIXELS][VECTORS];
#ifdef DOT_PRODUCTS
  int weight = panel * (1 + taps * ((inputs + 3) / 4)) * PANEL;
  EACH_PIXEL EACH_VECTOR sums[m][n] = load(w, weight + n * WIDTH);
  weight += PANEL;
#else
  int weight = panel * taps * inputs * PANEL;
  EACH_PIXEL EACH_VECTOR sums[m][n] = 0;
#endif
  for (int tap = 0; tap < taps; ++tap) {
    int at[PIXELS];
    Zero zero[PIXELS];
#ifdef POINTWISE
    EACH_PIXEL at[m] = from[m], zero[m] = ZERO_INSIDE;
#else
    EACH_PIXEL {
      const int i = top[m] + tap_row * rows.z, j = left[m] + tap_column * columns.z;
      const bool is_inside = ((uint)i < (uint)sizes.x) & ((uint)j < (uint)sizes.y);
      at[m] = is_inside ? from[m] + i * x_steps.y + j * x_steps.z : PADDING(x);
      zero[m] = is_inside ? ZERO_INSIDE : ZERO_OUTSIDE;
    }
    if (++tap_column == columns.x) tap_column = 0, ++tap_row;
#endif
    int k = 0;
#ifdef DOT_PRODUCTS
    uint words[PIXELS];
    for (; k + 4 <= inputs; k += 4) {
      EACH_PIXEL words[m] = CORRECTED(load_word(PASS(x), at[m] + k));
      ACCUMULATE(words[m])
    }
#ifdef HAS_TAIL
    EACH_PIXEL words[m] = CORRECTED(load_short_word(PASS(x), at[m] + k, inputs - k));
    ACCUMULATE(words[m])
#endif
#else
#if DEPTH == 4
    for (; k + 4 <= inputs; k += 4) {
      float4 values[PIXELS];
      EACH_PIXEL values[m] = CORRECTED(load_four(x, at[m] + k));
      ACCUMULATE(values[m].x)
      ACCUMULATE(values[m].y)
      ACCUMULATE(values[m].z)
      ACCUMULATE(values[m].w)
    }
#endif
#if DEPTH == 1 || defined(HAS_TAIL)
    for (; k < inputs; ++k) ACCUMULATE(CORRECTED(load_one_past(x, at[m], k)))
#endif
#endif
  }

  EACH_PIXEL EACH_VECTOR {
    const int c = channel + n * WIDTH;
    if (first + m < pixels && c < outputs)
      finish(PASS_EPILOGUE, WIDE(convert_float)(sums[m][n]), to[m] + group * y_steps.w + c, first + m,
             group * outputs + c, outputs - c);
  }
}
