// Reduces [outer, length, inner] to [outer, inner] with COMBINE. A line is one vector of `inner`. `x_steps`
// are the strides of the first two axes.
#include "lanes.cl"

ACROSS_LANES(total_of_lanes, COMBINE)

kernel void reduce(INPUT(x), OUTPUT(y), int2 x_steps, int y_step, int outer, int length, int inner,
                   float neutral, float input_zero, float scale, float4 rounding) {
  SHARED;
  const int vectors = (inner + WIDTH - 1) / WIDTH, lane = get_global_id(0), line = get_global_id(1);
  if (LANES == 1 && (lane > 0 || line >= outer * vectors)) return;
  const int item = line / vectors, first = (line - item * vectors) * WIDTH, count = inner - first;

  Vector total = neutral;
  for (int i = lane; i < length; i += LANES)
    total = COMBINE(total, gather(x, item * x_steps.x + i * x_steps.y + first, 1, count, 0) - input_zero);
  total = total_of_lanes(shared, total) * scale;
#ifdef ROUNDS
  total = rounded(total, rounding);
#endif
  if (lane == 0) scatter(y, item * y_step + first, 1, count, total);
}
