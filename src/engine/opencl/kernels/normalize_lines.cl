// A line is the elements that share one mean and variance: `runs` dense runs of `length`. Each item of the
// batch has `groups` lines. `steps` are the strides of items, groups and runs in x and y, and `channel_steps`
// the strides of groups, runs and elements in the gains and the bias.
#include "lanes.cl"

// The work-items split the runs among them, or the elements if there is only one run.
#define EACH_VECTOR                                             \
  for (int run = runs > 1 ? lane : 0; run < runs; run += LANES) \
    for (int i = runs > 1 ? 0 : lane * WIDTH; i < length; i += WIDTH * (runs == 1 ? LANES : 1))
#define AT (start + run * steps.z + i)

kernel void normalize_lines(INPUT(x), INPUT(gains), INPUT(bias), OUTPUT(y), int lines, int groups, int runs,
                            int length, int4 steps, int4 channel_steps, float epsilon, float2 bounds) {
  SHARED;
  const int lane = get_global_id(0), line = get_global_id(1);
  if (LANES == 1 && (lane > 0 || line >= lines)) return;
  const int group = line % groups, start = line / groups * steps.x + group * steps.y;
  const float elements = runs * length;

  float mean = 0;
#ifdef CENTRED
  Vector sums = 0;
  EACH_VECTOR sums += gather(x, AT, 1, length - i, 0);
  mean = sum_of(sum_of_lanes(shared, sums)) / elements;
#endif
  // A second pass, since float32 would lose the variance in a difference of two large sums.
  Vector squares = 0;
  EACH_VECTOR {
    const Vector distance = gather(x, AT, 1, length - i, mean) - mean;
    squares += distance * distance;
  }
  const float factor = 1 / sqrt(sum_of(sum_of_lanes(shared, squares)) / elements + epsilon);

  EACH_VECTOR {
    const int count = length - i;
    const int channel = group * channel_steps.x + run * channel_steps.y + i * channel_steps.z;
    const Vector gain = factor * gather(gains, channel, channel_steps.z, count, 0);
    const Vector value =
        (gather(x, AT, 1, count, 0) - mean) * gain + gather(bias, channel, channel_steps.z, count, 0);
    scatter(y, AT, 1, count, bounded(value, bounds));
  }
}
