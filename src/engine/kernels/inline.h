#pragma once

// For loops over registers, whose arrays must never reach memory.
#define EW_UNROLL _Pragma("GCC unroll 64")
#define EW_INLINE inline __attribute__((always_inline))
#define EW_NOINLINE __attribute__((noinline))
#define EW_INLINE_CALL __attribute__((always_inline))  // for lambdas

// Lets AArch64's assembler accept the instructions of optional extensions.
#define EW_NEWER_INSTRUCTION ".arch armv8.2-a+fp16+dotprod+i8mm\n\t"
