// The constants of the activation functions in ops::Epilogue. scalar/epilogue.cpp is their definition, and
// vector/epilogue.h repeats it operation for operation.
#pragma once

#include <array>
#include <numbers>

namespace edgewise::kernels::epilogue {

// Polynomials for 2^x from -1/2 to 1/2, with the constant coefficient first. The cubic's relative error of
// 8e-5 is a fiftieth of a quantization step at most, so it serves functions whose result is always quantized.
inline constexpr std::array kCubicExp2 = {0.999928073f, 0.693260986f, 0.242611122f, 0.0551716544f};
inline constexpr std::array kQuinticExp2 = {1.0f,          0.69314698f,    0.24022242f,
                                            0.0555073375f, 0.00967152325f, 0.00132647572f};

// The argument of an exponential is clamped to this magnitude, so that the result is a normal float.
inline constexpr float kLargestArgument = 80;
inline constexpr float kLog2E = std::numbers::log2e_v<float>;
// Adding this rounds a number to an integer n, and leaves in the sum's low bits the exponent field of 2^n.
inline constexpr float kExponentShift = 0x1.8p23f + 127;

// The eighth root of the normal distribution's tail, from 0 to kGeluReach. GELU is then within 2e-6.
inline constexpr std::array kGeluTail = {0.917003228f,    -0.0914899699f, -0.0317232717f,
                                         -0.00110695349f, 0.00193923643f, -0.000190893715f};
inline constexpr float kGeluReach = 5;

// GELU by tanh is x * sigmoid(x * p(x^2)).
inline constexpr std::array kGeluTanhSlope = {1.59576912f, 0.0713548163f};

}  // namespace edgewise::kernels::epilogue
