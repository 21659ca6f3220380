// How every kernel reads and writes. Values are float, or a Vector of WIDTH of them, whatever a tensor holds.
// For a tensor `x`, the host defines `x_is` as its storage: float32, float16, an integer type, or image.
#define JOIN_TOKENS(a, b) a##b
#define JOIN(a, b) JOIN_TOKENS(a, b)
#define WIDE(name) JOIN(name, WIDTH)
#define INLINE static inline __attribute__((always_inline))
#define UNROLL _Pragma("unroll")

typedef WIDE(float) Vector;

#ifdef CHECKS
#define TENSOR(type, t) type t, int t##_start, int4 t##_bounds, global int *t##_fault
#define PASS(t) t, t##_start, t##_bounds, t##_fault
#define PLACE(at, count, is_write) checked(t_start + (at), count, is_write, t_bounds, t_fault)

// `bounds` are the tensor's start and end, the number of padding zeros that may be read, and the tensor's
// number. The first fault is recorded, and the access is redirected to where it can do no harm.
INLINE int checked(int at, int count, int is_write, int4 bounds, global int* fault) {
  if (at >= bounds.x && at <= bounds.y - count) return at;
  if (!is_write && at >= 0 && at <= bounds.z - count) return at;
  atomic_cmpxchg(fault, 0, 2 * bounds.w + is_write);
  return 0;
}
#else
#define TENSOR(type, t) type t, int t##_start
#define PASS(t) t, t##_start
#define PLACE(at, count, is_write) (t_start + (at))
#endif

#define INPUT(t) TENSOR(JOIN(Input_, t##_is), t)
#define OUTPUT(t) TENSOR(JOIN(Output_, t##_is), t)

// Every buffer starts with zeros, so a window that hangs over an edge reads from here and needs no branch.
#define PADDING(t) (-t##_start)

#define load(t, at) JOIN(load_, t##_is)(PASS(t), at)
#define load_one(t, at) JOIN(load_one_, t##_is)(PASS(t), at)
#define load_four(t, at) JOIN(load_four_, t##_is)(PASS(t), at)
// For a loop over `at`. The compiler can then keep a pointer, which it cannot make of a sum of two ints.
#ifdef CHECKS
#define load_one_past(t, base, at) load_one(t, (base) + (at))
#else
#define load_one_past(t, base, at) JOIN(load_one_, t##_is)(t + t##_start + (base), 0, at)
#endif
#define store(t, at, value) JOIN(store_, t##_is)(PASS(t), at, value)
// `count` elements that are `step` apart. The other lanes hold `fill`, unless the step is 0.
#define gather(t, at, step, count, fill) JOIN(gather_, t##_is)(PASS(t), at, step, count, fill)
#define scatter(t, at, step, count, value) JOIN(scatter_, t##_is)(PASS(t), at, step, count, value)

// clang-format off
#define STORAGE(name, type, READ_ONE, READ, WRITE_ONE, WRITE)                                             \
  typedef global const type* Input_##name;                                                                \
  typedef global type* Output_##name;                                                                     \
  INLINE float load_one_##name(TENSOR(Input_##name, t), int at) { return READ_ONE(t + PLACE(at, 1, 0)); } \
  INLINE float4 load_four_##name(TENSOR(Input_##name, t), int at) { return READ(4, t + PLACE(at, 4, 0)); } \
  INLINE Vector load_##name(TENSOR(Input_##name, t), int at) { return READ(WIDTH, t + PLACE(at, WIDTH, 0)); } \
  INLINE void store_##name(TENSOR(Output_##name, t), int at, Vector value) {                              \
    WRITE(type, value, t + PLACE(at, WIDTH, 1));                                                          \
  }                                                                                                       \
  INLINE Vector gather_##name(TENSOR(Input_##name, t), int at, int step, int count, float fill) {         \
    if (step == 1 && count >= WIDTH) return load_##name(PASS(t), at);                                     \
    if (step == 0) return (Vector)load_one_##name(PASS(t), at);                                           \
    float lanes[WIDTH];                                                                                   \
    WIDE(vstore)((Vector)fill, 0, lanes);                                                                 \
    _Pragma("unroll 1")                                                                                   \
    for (int i = 0; i < min(count, WIDTH); ++i) lanes[i] = load_one_##name(PASS(t), at + i * step);       \
    return WIDE(vload)(0, lanes);                                                                         \
  }                                                                                                       \
  INLINE void scatter_##name(TENSOR(Output_##name, t), int at, int step, int count, Vector value) {       \
    if (step == 1 && count >= WIDTH) {                                                                    \
      store_##name(PASS(t), at, value);                                                                   \
      return;                                                                                             \
    }                                                                                                     \
    float lanes[WIDTH];                                                                                   \
    WIDE(vstore)(value, 0, lanes);                                                                        \
    _Pragma("unroll 1")                                                                                   \
    for (int i = 0; i < min(count, WIDTH); ++i) WRITE_ONE(type, lanes[i], t + PLACE(at + i * step, 1, 1)); \
  }
// clang-format on

#define READ_NUMBER(p) (float)*(p)
#define READ_NUMBERS(n, p) JOIN(convert_float, n)(JOIN(vload, n)(0, p))
#define WRITE_FLOAT(type, value, p) *(p) = value
#if WIDTH > 4 && defined(__clang__)
// PoCL's vload and vstore move a wide vector in pieces.
typedef Vector __attribute__((aligned(4))) UnalignedVector;
#define READ_FLOATS(n, p) JOIN(READ_FLOATS_, n)(p)
#define READ_FLOATS_4(p) vload4(0, p)
#define READ_FLOATS_8(p) *(global const UnalignedVector*)(p)
#define READ_FLOATS_16 READ_FLOATS_8
#define WRITE_FLOATS(type, value, p) *(global UnalignedVector*)(p) = value
#else
#define READ_FLOATS READ_NUMBERS
#define WRITE_FLOATS(type, value, p) WIDE(vstore)(value, 0, p)
#endif
// Values that are stored as integers have been rounded already.
#define WRITE_INTEGER(type, value, p) *(p) = convert_##type##_sat(value)
#define WRITE_INTEGERS(type, value, p) WIDE(vstore)(JOIN(WIDE(convert_##type), _sat)(value), 0, p)
// vload_half and vstore_half need no cl_khr_fp16.
#define READ_HALF(p) vload_half(0, p)
#define READ_HALF_VECTOR(n, p) JOIN(vload_half, n)(0, p)
#define WRITE_HALF(type, value, p) vstore_half(value, 0, p)
#define WRITE_HALF_VECTOR(type, value, p) WIDE(vstore_half)(value, 0, p)

STORAGE(float32, float, READ_NUMBER, READ_FLOATS, WRITE_FLOAT, WRITE_FLOATS)
STORAGE(float16, half, READ_HALF, READ_HALF_VECTOR, WRITE_HALF, WRITE_HALF_VECTOR)
STORAGE(uint8, uchar, READ_NUMBER, READ_NUMBERS, WRITE_INTEGER, WRITE_INTEGERS)
STORAGE(int8, char, READ_NUMBER, READ_NUMBERS, WRITE_INTEGER, WRITE_INTEGERS)
STORAGE(uint16, ushort, READ_NUMBER, READ_NUMBERS, WRITE_INTEGER, WRITE_INTEGERS)
STORAGE(int16, short, READ_NUMBER, READ_NUMBERS, WRITE_INTEGER, WRITE_INTEGERS)

// An image is a view of a buffer that is read through the texture cache, in whole pixels of four elements.
#if defined(__IMAGE_SUPPORT__) && WIDTH == 4
#define Input_image read_only image1d_buffer_t
INLINE float4 load_image(TENSOR(Input_image, t), int at) { return read_imagef(t, PLACE(at, 4, 0) >> 2); }
#define load_four_image load_image
#endif

// The lanes of one work-item along an axis of at threshold WIDTH elements. The short chunk comes first, and
// overlaps the next, so that all can load whole vectors.
typedef struct {
  int first, count;
} Chunk;

INLINE Chunk chunk_of(int index, int size) {
  const int end = size - ((size - 1) / WIDTH - index) * WIDTH;
  const Chunk chunk = {max(end - WIDTH, 0), min(end, WIDTH)};
  return chunk;
}

#ifdef RANK
// Where item `index` of a row-major walk over RANK axes lies. The innermost axis is the first.
INLINE int offset_of(int index, int8 sizes, int8 strides) {
  int size[8], stride[8], offset = 0;
  vstore8(sizes, 0, size);
  vstore8(strides, 0, stride);
  UNROLL for (int axis = 0; axis < RANK - 1; ++axis) {
    offset += index % size[axis] * stride[axis];
    index /= size[axis];
  }
  return offset + index * stride[RANK - 1];
}
#endif
