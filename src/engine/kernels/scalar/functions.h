// The reference definition of each element-wise operator, on the widest type of its family. Narrower types
// widen, apply it and narrow again, which rounds or wraps as their own arithmetic would.
#pragma once

#include <cstdint>

#include "engine/ops/elementwise.h"

namespace edgewise::kernels::scalar {

double apply(const ops::Unary& op, double x);
int64_t apply(const ops::Unary& op, int64_t x);
uint64_t apply(const ops::Unary& op, uint64_t x);

double apply(const ops::Binary& op, double a, double b);
int64_t apply(const ops::Binary& op, int64_t a, int64_t b);
uint64_t apply(const ops::Binary& op, uint64_t a, uint64_t b);

// The activation of an ops::Epilogue.
float activate(const ops::Unary& op, float x);

}  // namespace edgewise::kernels::scalar
