// The quantization that a recipe asks for, and what the target engine supports.
#pragma once

#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

namespace edgewise {

enum class QuantType { kFloat32, kFloat16, kInt16, kInt8, kFloat8, kInt4 };

inline std::span<const std::string_view> names_of(QuantType /*unused*/) {
  static constexpr std::string_view kNames[] = {"float32", "float16", "int16", "int8", "float8", "int4"};
  return kNames;
}

// How an activation's range is chosen from its histogram.
enum class CalibrationMethod { kMax, kEntropy, kPercentile, kMse };

struct Scheme {
  QuantType weights = QuantType::kFloat32, activations = QuantType::kFloat32;
  CalibrationMethod ranges = CalibrationMethod::kMax;
  // Asymmetric quantization: of activations, or of weights if only those are quantized.
  enum class Asymmetry { kNever, kAlways, kIfAllowed } asymmetry = Asymmetry::kNever;
  bool equalizes = false;      // cross-layer equalization and smoothing
  bool corrects_bias = false;  // bias correction: removes the mean output error that the weights cause
  bool uses_awq = false;       // AWQ: scales up the weights that meet large activations
  bool clips = false;          // searches for the weight clipping with the least output error
  bool uses_gptq = false;      // GPTQ: later weights compensate for the errors of earlier ones

  bool checks_itself = false;  // see self_check.h
  bool is_dynamic = false;     // activations are quantized by their range in each run

  bool is_weights_only() const { return weights == QuantType::kInt4 && activations == QuantType::kFloat32; }
  bool needs_moments() const { return uses_awq || clips || uses_gptq; }
};

// The precision of one operator, in mixed precision. k4 is int4 weights. k16 is uint16 activations on a
// target that has them, and otherwise float16 weights under float32 arithmetic. k32 is not quantized.
enum class BitWidth { k4 = 4, k8 = 8, k16 = 16, k32 = 32 };
using BitWidths = std::vector<BitWidth>;

// Where Q/DQ pairs go on activations.
enum class QdqPolicy {
  kAfterEpilogues,  // as kBetweenLayers, but never inside what an ops::Epilogue fuses, and not on a gate
  kBetweenLayers,   // wherever integer kernels can carry values from one layer to the next
  kLayerInputs,     // and on residual skips; the engine fuses the rest itself
  kEverywhere,      // after every operator, up to and including the last layers
};

struct QuantTarget {
  std::string_view name;
  QdqPolicy qdq_policy = QdqPolicy::kBetweenLayers;
  // Of activations. kEither is uint8 for a non-negative or asymmetric tensor. kSigned is always symmetric.
  enum class Signedness { kEither, kSigned, kUnsigned } signedness = Signedness::kEither;
  // Whether to bound the sum of each pair of int8 weights by 128. x86 without VNNI adds two products in 16
  // bits, which otherwise saturates.
  enum class PairSums { kUnbounded, kWithGptq, kAlways } pair_sums = PairSums::kUnbounded;
  // The engine fuses residuals, activations and per-channel scales into its layers, and has integer
  // attention.
  bool has_epilogues = false;
  // What a sensitive layer's activations become. int8 means that the engine cannot mix precisions.
  QuantType fallback = QuantType::kFloat32;
  // Beyond QDQ layers: dynamic quantization, int8 embedding tables and int8 recurrent weights.
  bool runs_any_onnx = false;
  bool has_integer_bias = true;
  bool has_blocked_convolutions = true;
  bool has_mixed_integers = true;  // w8a16 and w4a8
  bool has_float8 = true;
  bool has_matmul_channels = true;  // per-channel scales for MatMul weights
};

}  // namespace edgewise
