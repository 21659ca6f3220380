// y = scale * a * b + mask, for each matrix of a batch. A work-item makes ROWS rows of one vector. The last
// axis of each tensor is dense, and `pitches` are those of their rows: a, b, the mask and y.
#define EACH_ROW UNROLL for (int m = 0; m < ROWS; ++m)

kernel void matmul(INPUT(a), INPUT(b), INPUT(mask), OUTPUT(y), int8 batch, int8 a_strides, int8 b_strides,
                   int8 mask_strides, int8 y_strides, int4 pitches, int matrices, int rows, int depth,
                   int columns, float scale) {
  const int bands = (rows + ROWS - 1) / ROWS, band = get_global_id(1);
  if (get_global_id(0) * WIDTH >= columns || band >= matrices * bands) return;
  const int matrix = band / bands, first = (band - matrix * bands) * ROWS;
  const int left = offset_of(matrix, batch, a_strides), right = offset_of(matrix, batch, b_strides);
#ifdef IS_NARROW
  const Chunk chunk = {0, columns};
#else
  const Chunk chunk = chunk_of(get_global_id(0), columns);
#endif

  Vector sums[ROWS];
  EACH_ROW sums[m] = 0;
  for (int k = 0; k < depth; ++k) {
#ifdef IS_NARROW
    const Vector row = gather(b, right + k * pitches.y, 1, columns, 0);
#else
    const Vector row = load(b, right + k * pitches.y + chunk.first);
#endif
    EACH_ROW sums[m] += load_one_past(a, left + min(first + m, rows - 1) * pitches.x, k) * row;
  }

  EACH_ROW {
    const int row = first + m;
    if (row >= rows) continue;
    Vector value = sums[m] * scale;
#ifdef HAS_MASK
    value += gather(mask, offset_of(matrix, batch, mask_strides) + row * pitches.z + chunk.first, 1,
                    chunk.count, 0);
#endif
    scatter(y, offset_of(matrix, batch, y_strides) + row * pitches.w + chunk.first, 1, chunk.count, value);
  }
}
