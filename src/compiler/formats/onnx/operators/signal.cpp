// Window functions, and Fourier transforms as a product with a constant matrix.
#include <algorithm>
#include <numbers>

#include "compiler/formats/onnx/operators.h"
#include "compiler/formats/onnx/operators/builders.h"
#include "compiler/formats/onnx/operators/windows.h"

namespace edgewise::formats {
namespace {

using ops::BinaryKind;
using ops::UnaryKind;

constexpr double kTurn = 2 * std::numbers::pi;
constexpr int64_t kLongestTransform = 2048;  // whose matrix takes up to 64 MiB

Operand angles_of(OnnxNode& n, int64_t count, double step) {
  return n.scale(n.cast(count_up(n, count), DType::kFloat64), step);
}

// a - b cos(t) + c cos(2t), over one turn.
Operand cosine_window(OnnxNode& n, double a, double b, double c) {
  const int64_t size = EW_TRY(n.constant_integer(0));
  const double period = static_cast<double>(size) - (n.flag("periodic", true) ? 0 : 1);
  const Operand angles = angles_of(n, size, kTurn / period);
  const Operand first = n.scale(n.unary(UnaryKind::kCos, angles), -b);
  const Operand second = n.scale(n.unary(UnaryKind::kCos, n.scale(angles, 2)), c);
  const Operand window = n.sum(n.sum(first, second), n.number(a, angles));
  return n.cast(window, EW_TRY(n.dtype("output_datatype", DType::kFloat32)));
}

Operand lower_hann_window(OnnxNode& n) { return cosine_window(n, 0.5, 0.5, 0); }
Operand lower_hamming_window(OnnxNode& n) { return cosine_window(n, 25.0 / 46, 21.0 / 46, 0); }
Operand lower_blackman_window(OnnxNode& n) { return cosine_window(n, 0.42, 0.5, 0.08); }

struct Fourier {
  int64_t length;
  bool is_inverse, is_one_sided;

  // Only half a spectrum is given, and the result is real.
  bool makes_real() const { return is_inverse && is_one_sided; }
  int64_t inputs() const { return makes_real() ? length / 2 + 1 : length; }
  int64_t outputs() const { return is_one_sided && !is_inverse ? length / 2 + 1 : length; }
  int64_t output_parts() const { return makes_real() ? 1 : 2; }

  // [count * parts, outputs * output parts], where the parts of a number are its real and imaginary ones.
  Operand matrix(OnnxNode& n, int64_t count, int64_t parts, DType dtype) const {
    const auto period = static_cast<double>(length);
    // A rotation is [[cos, sin], [-sin, cos]], all of them cosines with a phase.
    const ValueId phases = n.add_constant(Tensor::of<double>({2, 2}, {0, -kTurn / 4, kTurn / 4, 0}));
    const Operand used = part_of(n, part_of(n, phases, 0, 0, parts), 1, 0, output_parts());
    const Operand angles =
        n.reshape(angles_of(n, length, (is_inverse ? kTurn : -kTurn) / period), {length, 1, 1});
    const Operand rotations =
        n.cast(n.scale(n.unary(UnaryKind::kCos, n.sum(angles, used)), is_inverse ? 1 / period : 1), dtype);

    const Operand rows = n.reshape(count_up(n, count), {count, 1});
    const Operand modulus = n.number(period, rows);
    const Operand powers = n.binary(BinaryKind::kMod, n.multiply(rows, count_up(n, outputs())), modulus);
    const Operand blocks = n.transpose(n.add(ops::Gather{0}, {rotations, powers}), {0, 2, 1, 3});
    const Shape shape = {count * parts, outputs() * output_parts()};
    if (!makes_real()) return n.reshape(blocks, shape);
    // Each frequency stands for its mirror image too, except those that are their own.
    const Operand has_mirror = n.cast(n.binary(BinaryKind::kMod, n.scale(rows, 2), modulus), DType::kBool);
    const Operand copies = n.sum(n.cast(has_mirror, dtype), n.number(1, blocks));
    return n.reshape(n.multiply(blocks, n.along_axis(copies, 0, 4)), shape);
  }

  // Transforms [..., samples, parts]. Missing samples count as zeros.
  Operand of(OnnxNode& n, const Operand& x) const {
    TensorType type = n.graph().type(EW_TRY(x));
    const int64_t axis = type.rank() - 2, parts = type.shape.back();
    if (!is_float(type.dtype) || parts < 1 || parts > 2 || length < 1)
      return invalid("{} has no transform of length {}", type, length);
    if (length > kLongestTransform)
      return unsupported("the length of {} is over the limit of {}", length, kLongestTransform);
    const int64_t count = std::min(type.shape[axis], inputs());
    const Operand rows = n.reshape(part_of(n, x, axis, 0, count), {type.extent(0, axis), count * parts});
    type.shape[axis] = outputs();
    type.shape.back() = output_parts();
    return n.reshape(matrix_product(n, rows, matrix(n, count, parts, type.dtype)), type.shape);
  }
};

Operand lower_dft(OnnxNode& n) {
  const int64_t given = n.has(2) ? EW_TRY(n.constant_integer(2)) : n.integer("axis", n.opset() < 20 ? 1 : -2);
  const int64_t axis = EW_TRY(resolve_axis(given, n.rank()));
  if (axis == n.rank() - 1)
    return invalid("the last axis holds the parts of a number, and cannot be transformed");
  Fourier fourier{n.shape()[axis], n.flag("inverse"), n.flag("onesided")};
  // The standard's tests of this form expect the rounding noise of one FFT, which we cannot vouch for.
  if (fourier.is_inverse && !fourier.is_one_sided)
    return unsupported("an inverse of a two-sided spectrum is not supported");
  if (fourier.makes_real()) fourier.length = 2 * (fourier.length - 1);
  if (n.has(1)) fourier.length = EW_TRY(n.constant_integer(1));
  Axes order = order_with_last(axis, n.rank() - 1);
  order.push_back(n.rank() - 1);
  return n.transpose(fourier.of(n, n.transpose(n.input(), order)), ops::inverse_order(order));
}

Operand lower_stft(OnnxNode& n) {
  if (n.rank() != 2 && n.rank() != 3) return invalid("{} is not a batch of signals", n.type());
  const int64_t samples = n.shape()[1], hop = EW_TRY(n.constant_integer(1));
  const int64_t length = n.has(3) ? EW_TRY(n.constant_integer(3)) : n.has(2) ? n.type(2).elements() : samples;
  if (hop < 1 || length < 1 || length > samples)
    return invalid("frames of {}, {} apart, do not suit {} samples", length, hop, samples);
  const int64_t count = (samples - length) / hop + 1;
  const Operand starts = n.reshape(n.scale(count_up(n, count), static_cast<double>(hop)), {count, 1});
  const Operand signals = n.rank() == 2 ? n.reshape(n.input(), {n.shape()[0], samples, 1}) : n.input();
  const Operand frames = n.add(ops::Gather{1}, {signals, n.sum(starts, count_up(n, length))});
  const Fourier fourier{length, false, n.flag("onesided", true)};
  return fourier.of(n, n.has(2) ? n.multiply(frames, n.reshape(n.input(2), {length, 1})) : frames);
}

constexpr OnnxOperator kSignal[] = {
    {"BlackmanWindow", {1, 1}, lower_blackman_window},
    {"DFT", {1, 3}, lower_dft, "lengths up to 2048, as a matrix product; an inverse must be one-sided"},
    {"HammingWindow", {1, 1}, lower_hamming_window},
    {"HannWindow", {1, 1}, lower_hann_window},
    {"STFT", {2, 4}, lower_stft, "frames up to 2048, as a matrix product"},
};

}  // namespace

OnnxOperators signal_operators() { return kSignal; }

}  // namespace edgewise::formats
