// What the first and the last stage of Winograd's method share.
#define SIDE (TILE + 2)

// Without its sign, a float orders as its bits do, with NaN above infinity.
INLINE WIDE(int) magnitude_bits(Vector x) { return WIDE(as_int)(x) & 0x7fffffff; }

INLINE float largest_magnitude(WIDE(int) bits) {
  int lanes[WIDTH];
  WIDE(vstore)(bits, 0, lanes);
  UNROLL for (int i = 1; i < WIDTH; ++i) lanes[0] = max(lanes[0], lanes[i]);
  return as_float(lanes[0]);
}
