// [outer, from, inner] becomes [outer, to, inner]. For each output position the table has `taps` pairs of an
// input position and its weight. A negative position ends them early, and with none the output is `fill`.
kernel void resample(INPUT(x), INPUT(table), INPUT(fill), OUTPUT(y), int outer, int from, int to, int inner,
                     int taps) {
  const int first = get_global_id(0) * WIDTH, line = get_global_id(1), count = inner - first;
  if (count <= 0 || line >= outer * to) return;
  const int item = line / to, entries = (line - item * to) * taps;

  Vector total = load_one(fill, 0);
  for (int tap = 0; tap < taps; ++tap) {
    const int source = load_one(table, 2 * (entries + tap));
    if (source < 0) break;
    const Vector term = load_one(table, 2 * (entries + tap) + 1) *
                        gather(x, (item * from + source) * inner + first, 1, count, 0);
    total = tap == 0 ? term : total + term;
  }
  scatter(y, line * inner + first, 1, count, total);
}
