// For kernels in which a work-group of LANES items shares one long line.
#include "functions.cl"

// Declares the local memory that the work-items reduce through.
#if LANES > 1
#define SHARED local Vector shared[LANES]
#else
#define SHARED local Vector* shared = 0
#endif

// Defines name(shared, value), which gives every work-item the combination of all their values.
#define ACROSS_LANES(name, combine)                                                    \
  INLINE Vector name(local Vector* shared, Vector value) {                             \
    if (LANES == 1) return value;                                                      \
    shared[get_local_id(0)] = value;                                                   \
    barrier(CLK_LOCAL_MEM_FENCE);                                                      \
    value = shared[0];                                                                 \
    for (int other = 1; other < LANES; ++other) value = combine(value, shared[other]); \
    barrier(CLK_LOCAL_MEM_FENCE);                                                      \
    return value;                                                                      \
  }
ACROSS_LANES(sum_of_lanes, binary_Add)
ACROSS_LANES(largest_of_lanes, fmax)

// Defines name(vector), which combines a vector's own elements.
#define WITHIN_VECTOR(name, combine)                                                        \
  INLINE float name(Vector value) {                                                         \
    float elements[WIDTH];                                                                  \
    WIDE(vstore)(value, 0, elements);                                                       \
    UNROLL for (int i = 1; i < WIDTH; ++i) elements[0] = combine(elements[0], elements[i]); \
    return elements[0];                                                                     \
  }
#define PLUS(a, b) ((a) + (b))
WITHIN_VECTOR(sum_of, PLUS)
WITHIN_VECTOR(largest_of, fmax)
