// Operators that move elements of any type without changing them.
#pragma once

#include "engine/ops/op.h"

namespace edgewise::ops {

// Usually free: the output is a view of the input.
struct Reshape {
  static constexpr std::string_view kName = "Reshape";
  static constexpr Arity kInputs{1, 1};
  Shape shape;

  void fields(FieldVisitor& visit) { visit("shape", shape); }
  Result<TensorType> infer(const TensorTypes& inputs) const;
};

// Output axis i is input axis order[i].
struct Transpose {
  static constexpr std::string_view kName = "Transpose";
  static constexpr Arity kInputs{1, 1};
  Axes order;

  void fields(FieldVisitor& visit) { visit("order", order); }
  Result<TensorType> infer(const TensorTypes& inputs) const;
};

// result[i] = values[order[i]]
Shape permuted(const Shape& values, const Axes& order);
Axes inverse_order(const Axes& order);
Axes identity_order(int64_t rank);

// On each axis, `shape` elements from `starts`, `steps` apart. A step may be negative.
struct Slice {
  static constexpr std::string_view kName = "Slice";
  static constexpr Arity kInputs{1, 1};
  Shape starts, steps, shape;

  // The elements [start, start + count) of one axis.
  static Slice along(const Shape& input, int64_t axis, int64_t start, int64_t count);
  // Turns the strides of the input into those of the slice, and returns the offset of its first element.
  int64_t view(Shape& strides) const;
  void fields(FieldVisitor& visit) {
    visit("starts", starts);
    visit("steps", steps);
    visit("shape", shape);
  }
  Result<TensorType> infer(const TensorTypes& inputs) const;
};

// Broadcasts to `shape`.
struct Expand {
  static constexpr std::string_view kName = "Expand";
  static constexpr Arity kInputs{1, 1};
  Shape shape;

  void fields(FieldVisitor& visit) { visit("shape", shape); }
  Result<TensorType> infer(const TensorTypes& inputs) const;
};

struct Concat {
  static constexpr std::string_view kName = "Concat";
  static constexpr Arity kInputs{1, 1 << 20};
  int64_t axis = 0;

  void fields(FieldVisitor& visit) { visit("axis", axis); }
  Result<TensorType> infer(const TensorTypes& inputs) const;
};

enum class PadMode { kConstant, kReflect, kEdge, kWrap };

inline std::span<const std::string_view> names_of(PadMode /*unused*/) {
  static constexpr std::string_view kNames[] = {"constant", "reflect", "edge", "wrap"};
  return kNames;
}

// Inputs: x, and the scalar that kConstant fills with.
struct Pad {
  static constexpr std::string_view kName = "Pad";
  static constexpr Arity kInputs{2, 2};
  Shape before, after;  // for each axis; never negative
  PadMode mode = PadMode::kConstant;

  void fields(FieldVisitor& visit) {
    visit("before", before);
    visit("after", after);
    visit("mode", mode);
  }
  Result<TensorType> infer(const TensorTypes& inputs) const;
};

// Inputs: x and int64 indices. The indices' axes replace `axis`. A negative index counts from the end.
struct Gather {
  static constexpr std::string_view kName = "Gather";
  static constexpr Arity kInputs{2, 2};
  int64_t axis = 0;

  void fields(FieldVisitor& visit) { visit("axis", axis); }
  Result<TensorType> infer(const TensorTypes& inputs) const;
};

}  // namespace edgewise::ops
