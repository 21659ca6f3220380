// The input transform of Winograd's F(TILE x TILE, 3 x 3), for a TILE of 2 or 4: each patch of SIDE x SIDE
// pixels becomes one row in each of as many matrices. y is [SIDE * SIDE, tile, channel]. In one more matrix,
// a tile's row starts with the largest magnitude that each work-item read, or NaN if it read a NaN.
#include "winograd.cl"

// In place, on SIDE vectors that are `step` apart.
INLINE void transform(Vector* v, int step) {
  const Vector a = v[0], b = v[step], c = v[2 * step], d = v[3 * step];
#if TILE == 2
  v[0] = a - c;
  v[step] = b + c;
  v[2 * step] = c - b;
  v[3 * step] = b - d;
#else
  const Vector e = v[4 * step], f = v[5 * step];
  v[0] = 4.0f * a - 5.0f * c + e;
  v[step] = (e - 4.0f * c) + (d - 4.0f * b);
  v[2 * step] = (e - 4.0f * c) - (d - 4.0f * b);
  v[3 * step] = (e - c) + 2.0f * (d - b);
  v[4 * step] = (e - c) - 2.0f * (d - b);
  v[5 * step] = 4.0f * b - 5.0f * d + f;
#endif
}

// `sizes` are the input's height and width, and the tiles down and across an image.
kernel void winograd_input(INPUT(x), OUTPUT(y), int x_pitch, int y_step, int tiles, int channels, int4 sizes,
                           int2 padding) {
  const int tile = get_global_id(1);
  if (get_global_id(0) * WIDTH >= channels || tile >= tiles) return;
  const Chunk chunk = chunk_of(get_global_id(0), channels);
  const int line = tile / sizes.w, image = line / sizes.z;
  const int top = line % sizes.z * TILE - padding.x, left = tile % sizes.w * TILE - padding.y;

  Vector patch[SIDE * SIDE];
  WIDE(int) largest = 0;
  UNROLL for (int i = 0; i < SIDE; ++i) {
    const int start = ((image * sizes.x + top + i) * sizes.y + left) * x_pitch + chunk.first;
    UNROLL for (int j = 0; j < SIDE; ++j) {
      const bool is_inside = ((uint)(top + i) < (uint)sizes.x) & ((uint)(left + j) < (uint)sizes.y);
      patch[i * SIDE + j] = load(x, is_inside ? start + j * x_pitch : PADDING(x));
      largest = max(largest, magnitude_bits(patch[i * SIDE + j]));
    }
    transform(patch + i * SIDE, 1);
  }
  UNROLL for (int j = 0; j < SIDE; ++j) transform(patch + j, SIDE);
  UNROLL for (int i = 0; i < SIDE * SIDE; ++i) {
    scatter(y, i * y_step + tile * channels + chunk.first, 1, chunk.count, patch[i]);
  }
  scatter(y, SIDE * SIDE * y_step + tile * channels + get_global_id(0), 1, 1,
          (Vector)largest_magnitude(largest));
}
