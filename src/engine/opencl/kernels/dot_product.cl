// 8-bit dot products with int32 sums. A word is a uint that holds four consecutive channels.

// DOT(w, x, sum) adds the products of two words to `sum`. The weights are signed. The inputs are signed too
// where the host's DotProduct says so, and otherwise unsigned.
#if defined(USES_qcom_dot8)
#pragma OPENCL EXTENSION cl_qcom_dot_product8 : enable
#define DOT(w, x, sum) qcom_dot8_acc(w, x, sum)  // saturates, so the host bounds the length of a sum
#elif defined(USES_arm_dot_acc)
#pragma OPENCL EXTENSION cl_arm_integer_dot_product_accumulate_int8 : enable
#define DOT(w, x, sum) arm_dot_acc(as_char4(w), as_char4(x), sum)
#elif defined(USES_arm_dot)
#pragma OPENCL EXTENSION cl_arm_integer_dot_product_int8 : enable
#define DOT(w, x, sum) (sum + arm_dot(as_char4(w), as_char4(x)))
#elif !defined(__opencl_c_integer_dot_product_input_4x8bit_packed)
#error "the compiler has no packed integer dot products"
#elif defined(USES_khr_dot_su)
#define DOT(w, x, sum) (sum + dot_4x8packed_su_int(w, x))
#else
#define DOT(w, x, sum) (sum + dot_4x8packed_ss_int(w, x))
#endif

typedef WIDE(int) Ints;
typedef global const int* Input_int32;

// One word of inputs times a word of weights for each output channel.
INLINE int2 dots2(int2 w, uint x, int2 sum) {
  return (int2)(DOT(as_uint(w.x), x, sum.x), DOT(as_uint(w.y), x, sum.y));
}
#define DOTS(n, half_n)                                                            \
  INLINE int##n dots##n(int##n w, uint x, int##n sum) {                            \
    return (int##n)(dots##half_n(w.lo, x, sum.lo), dots##half_n(w.hi, x, sum.hi)); \
  }
DOTS(4, 2)
DOTS(8, 4)
DOTS(16, 8)

// `at` is a multiple of WIDTH.
INLINE Ints load_int32(TENSOR(Input_int32, t), int at) {
  return *(global const Ints*)(t + PLACE(at, WIDTH, 0));
}

INLINE uint load_word(TENSOR(Input_uint8, t), int at) {
#ifdef IS_ALIGNED
  return *(global const uint*)(t + PLACE(at, 4, 0));
#else
  return as_uint(vload4(0, t + PLACE(at, 4, 0)));
#endif
}

// The last one to three channels. The word's other bytes meet weights of zero, so they may hold anything.
INLINE uint load_short_word(TENSOR(Input_uint8, t), int at, int count) {
  const uchar last = t[PLACE(at + count - 1, 1, 0)];
  return as_uint((uchar4)(t[PLACE(at, 1, 0)], t[PLACE(at + count / 2, 1, 0)], last, last));
}
