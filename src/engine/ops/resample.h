// Operators that read their input between its elements.
#pragma once

#include "engine/ops/window.h"

namespace edgewise::ops {

// The names in these four enumerations are ONNX's, and so are the meanings.
enum class Interpolation { kNearest, kLinear, kCubic };

inline std::span<const std::string_view> names_of(Interpolation /*unused*/) {
  static constexpr std::string_view kNames[] = {"nearest", "linear", "cubic"};
  return kNames;
}

// Where an output position lies in the input.
enum class Coordinates {
  kHalfPixel,
  kHalfPixelSymmetric,
  kPytorchHalfPixel,
  kAlignCorners,
  kAsymmetric,
  kCrop
};

inline std::span<const std::string_view> names_of(Coordinates /*unused*/) {
  static constexpr std::string_view kNames[] = {"half_pixel",         "half_pixel_symmetric",
                                                "pytorch_half_pixel", "align_corners",
                                                "asymmetric",         "tf_crop_and_resize"};
  return kNames;
}

enum class Nearest { kRoundPreferFloor, kRoundPreferCeil, kFloor, kCeil };

inline std::span<const std::string_view> names_of(Nearest /*unused*/) {
  static constexpr std::string_view kNames[] = {"round_prefer_floor", "round_prefer_ceil", "floor", "ceil"};
  return kNames;
}

// GridSample's padding_mode.
enum class Outside { kZeros, kBorder, kReflection };

inline std::span<const std::string_view> names_of(Outside /*unused*/) {
  static constexpr std::string_view kNames[] = {"zeros", "border", "reflection"};
  return kNames;
}

// Resizes any axes, each by itself. kNearest takes any element type.
struct Resize {
  static constexpr std::string_view kName = "Resize";
  static constexpr Arity kInputs{1, 1};
  // Positions are float32, which counts exactly up to here.
  static constexpr int64_t kMaxAxisSize = int64_t{1} << 24;

  struct Method {
    Interpolation interpolation = Interpolation::kNearest;
    Coordinates coordinates = Coordinates::kHalfPixel;
    Nearest nearest = Nearest::kRoundPreferFloor;
    float cubic_coefficient = -0.75f;
    bool exclude_outside = false;  // taps past the edge are dropped, and do not repeat it
    bool antialias = false;        // the filter widens where an axis shrinks
    float fill = 0;                // for kCrop's positions past the edge
  };

  Shape shape;
  // For each axis. `shape` is the input's times `scales`, rounded either way. kCrop takes the part from
  // `starts` to `ends`, as fractions of the axis.
  std::vector<float> scales, starts, ends;
  Method method;

  bool changes(int64_t axis) const {
    return scales[axis] != 1 ||
           (method.coordinates == Coordinates::kCrop && (starts[axis] != 0 || ends[axis] != 1));
  }
  // The same resize, where axis i is this one's axis order[i].
  Resize permuted(const Axes& order) const;
  void fields(FieldVisitor& visit);
  Result<TensorType> infer(const TensorTypes& inputs) const;
};

// Inputs: x with 1 to 3 spatial axes, and a grid of [batch, the output's spatial axes..., position]. A
// position runs from -1 to 1 on each axis, and names the last axis first.
struct GridSample {
  static constexpr std::string_view kName = "GridSample";
  static constexpr Arity kInputs{2, 2};
  static constexpr int64_t kMaxAxes = 3;
  Interpolation interpolation = Interpolation::kLinear;
  Outside outside = Outside::kZeros;
  bool align_corners = false;  // -1 and 1 are the centres of the outermost pixels, and not their edges
  Layout layout = Layout::kChannelsFirst;

  void fields(FieldVisitor& visit);
  Result<TensorType> infer(const TensorTypes& inputs) const;
};

// Inputs: x, boxes of [count, 4] (left, top, right, bottom) and each box's int64 batch index.
struct RoiAlign {
  static constexpr std::string_view kName = "RoiAlign";
  static constexpr Arity kInputs{3, 3};
  static constexpr int64_t kMaxSamples = 4096;
  enum Input { kInput, kBoxes, kImages };
  int64_t height = 1, width = 1;
  int64_t samples = 0;  // ONNX's sampling_ratio; 0 for one sample per input pixel
  float scale = 1;      // from the boxes' units to pixels
  bool half_pixel = true;
  bool maximum = false;  // of all weighted taps, as ONNX has it, in place of the samples' mean
  Layout layout = Layout::kChannelsFirst;

  void fields(FieldVisitor& visit);
  Result<TensorType> infer(const TensorTypes& inputs) const;
};

}  // namespace edgewise::ops
