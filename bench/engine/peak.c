// Prints, as JSON, the peak GMAC/s of one core in fp32 and in int8, with every operand in a
// register. Build it with -march=native.
#include <stdio.h>
#include <time.h>

#if defined(__AVX512BW__)
#include <immintrin.h>
typedef __m512 Floats;
typedef __m512i Ints;
#define VECTOR(operation) _mm512_##operation
#elif defined(__AVX2__) && defined(__FMA__)
#include <immintrin.h>
typedef __m256 Floats;
typedef __m256i Ints;
#define VECTOR(operation) _mm256_##operation
#elif defined(__aarch64__)
#include <arm_neon.h>
typedef float32x4_t Floats;
typedef int32x4_t Ints;
#else
#error "the peak is measured with AVX2, AVX-512 or AArch64 NEON"
#endif

// OPAQUE makes the compiler forget what a register holds, so that it can neither hoist nor drop the work.
#if defined(__aarch64__)
#define OPAQUE(value) __asm__ volatile("" : "+w"(value))
enum { kSums = 24 };  // enough independent sums to hide the latency, and few enough to stay in registers
static Floats multiply_add(Floats sum, Floats a, Floats b) { return vfmaq_f32(sum, a, b); }
#else
#define OPAQUE(value) __asm__ volatile("" : "+v"(value))
enum { kSums = 12 };
static Floats multiply_add(Floats sum, Floats a, Floats b) { return VECTOR(fmadd_ps)(a, b, sum); }
#endif

// dot() adds one product for every byte of a and b.
#if defined(__ARM_FEATURE_DOTPROD)
static const char kInt8Instructions[] = "sdot";
static Ints dot(Ints sum, Ints a, Ints b) { return vdotq_s32(sum, (int8x16_t)a, (int8x16_t)b); }
#elif defined(__aarch64__)
static const char kInt8Instructions[] = "smull, smlal2, sadalp";
static Ints dot(Ints sum, Ints a, Ints b) {
  const int8x16_t x = (int8x16_t)a, y = (int8x16_t)b;
  return vpadalq_s16(sum, vmlal_high_s8(vmull_s8(vget_low_s8(x), vget_low_s8(y)), x, y));
}
#elif defined(__AVX512VNNI__) || (defined(__AVXVNNI__) && !defined(__AVX512BW__))
static const char kInt8Instructions[] = "vpdpbusd";
static Ints dot(Ints sum, Ints a, Ints b) { return VECTOR(dpbusd_epi32)(sum, a, b); }
#else
static const char kInt8Instructions[] = "vpmaddubsw, vpmaddwd, vpaddd";
static Ints dot(Ints sum, Ints a, Ints b) {
  return VECTOR(add_epi32)(sum, VECTOR(madd_epi16)(VECTOR(maddubs_epi16)(a, b), VECTOR(set1_epi16)(1)));
}
#endif

enum { kSteps = 200000, kAttempts = 200 };

static void fp32_loop(void) {
  Floats sums[kSums] = {0}, a = {0}, b = {0};
  OPAQUE(a);
  OPAQUE(b);
  for (int step = 0; step < kSteps; ++step) {
#pragma GCC unroll kSums
    for (int i = 0; i < kSums; ++i) {
      Floats sum = multiply_add(sums[i], a, b);
      OPAQUE(sum);
      sums[i] = sum;
    }
  }
}

static void int8_loop(void) {
  Ints sums[kSums] = {0}, a = {0}, b = {0};
  OPAQUE(b);
  for (int step = 0; step < kSteps; ++step) {
#pragma GCC unroll kSums
    for (int i = 0; i < kSums; ++i) {
      OPAQUE(a);
      Ints sum = dot(sums[i], a, b);
      OPAQUE(sum);
      sums[i] = sum;
    }
  }
}

static double nanoseconds(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return 1e9 * (double)now.tv_sec + (double)now.tv_nsec;
}

// Attempts are short, so that some are never interrupted.
static double best_gmacs_per_second(void (*loop)(void), double macs_per_vector) {
  double best = 0;
  for (int i = 0; i < kAttempts; ++i) {
    const double start = nanoseconds();
    loop();
    const double rate = macs_per_vector * kSums * kSteps / (nanoseconds() - start);
    if (rate > best) best = rate;
  }
  return best;
}

int main(void) {
  const double fp32 = best_gmacs_per_second(fp32_loop, (double)sizeof(Floats) / sizeof(float));
  const double int8 = best_gmacs_per_second(int8_loop, sizeof(Ints));
  printf("{\"fp32\": %.2f, \"int8\": %.2f, \"int8_instructions\": \"%s\"}\n", fp32, int8, kInt8Instructions);
  return 0;
}
