#pragma once

// For loops over registers, whose arrays must never reach memory.
#define EW_UNROLL _Pragma("GCC unroll 32")
#define EW_INLINE inline __attribute__((always_inline))
#define EW_NOINLINE __attribute__((noinline))
