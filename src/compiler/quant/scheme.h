// What a recipe asks for, and what the engine that is to run it allows.
#pragma once

#include <cstdint>
#include <span>
#include <string_view>

namespace edgewise {

enum class Numbers { kFloat32, kFloat16, kInt16, kInt8, kFloat8, kInt4 };

inline std::span<const std::string_view> names_of(Numbers /*unused*/) {
  static constexpr std::string_view kNames[] = {"float32", "float16", "int16", "int8", "float8", "int4"};
  return kNames;
}

// How an activation's range is chosen from its histogram.
enum class RangeRule { kMax, kEntropy, kPercentile, kMse };

struct Scheme {
  Numbers weights = Numbers::kFloat32, activations = Numbers::kFloat32;
  RangeRule ranges = RangeRule::kMax;
  // Zero points, for the activations or else for the weights. `kIfAllowed` leaves it to the target.
  enum class Offsets { kNever, kAlways, kIfAllowed } offsets = Offsets::kNever;
  bool equalizes = false;      // moves scales between layers
  bool corrects_bias = false;  // takes the mean of the weights' error out of the outputs
  bool scales_inputs = false;  // AWQ: enlarges the weights that meet large inputs
  bool clips = false;          // searches for each scale that gives the least error
  bool compensates = false;    // GPTQ: later weights make up for the errors of earlier ones

  bool is_weights_only() const { return weights == Numbers::kInt4 && activations == Numbers::kFloat32; }
  bool needs_moments() const { return scales_inputs || clips || compensates; }
};

// Where activations are rounded.
enum class Boundaries {
  kBetweenLayers,  // wherever integer steps can carry them from one layer to the next
  kLayerInputs,    // and at a residual's skip; the engine fuses the rest for itself
  kEverywhere,     // after every operator up to the last layers, and after those
};

struct QuantTarget {
  std::string_view name;
  Boundaries boundaries = Boundaries::kBetweenLayers;
  // kEither is uint8 where a tensor is never negative or has a zero point. kSigned has no zero points.
  enum class Levels { kEither, kSigned, kUnsigned } levels = Levels::kEither;
  // x86 without VNNI adds two products in 16 bits, which is exact only where a pair of weights adds up to 128
  // or less.
  enum class Pairs { kFree, kWhereCompensated, kAlways } pairs = Pairs::kFree;
  bool has_integer_bias = true;
  bool has_blocked_convolutions = true;
  bool has_mixed_integers = true;  // w8a16 and w4a8
  bool has_float8 = true;
  bool has_matmul_channels = true;  // a scale for each column of a MatMul's weights
};

}  // namespace edgewise
