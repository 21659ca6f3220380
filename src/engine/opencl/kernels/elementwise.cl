// y = EXPRESSION, of the values a, b and c and the constants k. Every tensor has strides of its own, so this
// also broadcasts, transposes, slices and concatenates. `steps` are the four tensors' strides along a line.
#include "functions.cl"

// The entries of a table that the low bytes of `quantized` index.
INLINE Vector looked_up(INPUT(second), Vector quantized) {
  float lanes[WIDTH];
  WIDE(vstore)(quantized, 0, lanes);
  UNROLL for (int i = 0; i < WIDTH; ++i) lanes[i] = load_one(second, (int)lanes[i] & 255);
  return WIDE(vload)(0, lanes);
}

kernel void elementwise(INPUT(first), INPUT(second), INPUT(third), OUTPUT(y), int8 sizes, int8 first_strides,
                        int8 second_strides, int8 third_strides, int8 y_strides, int4 steps, int lines,
                        int length, float8 k) {
  const int i = get_global_id(0) * WIDTH, line = get_global_id(1), count = length - i;
  if (count <= 0 || line >= lines) return;
  const Vector a = gather(first, offset_of(line, sizes, first_strides) + i * steps.x, steps.x, count, 0);
#if OPERANDS > 1
  const Vector b = gather(second, offset_of(line, sizes, second_strides) + i * steps.y, steps.y, count, 0);
#endif
#if OPERANDS > 2
  const Vector c = gather(third, offset_of(line, sizes, third_strides) + i * steps.z, steps.z, count, 0);
#endif
  scatter(y, offset_of(line, sizes, y_strides) + i * steps.w, steps.w, count, EXPRESSION);
}
