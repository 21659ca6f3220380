#pragma once

#include "engine/ops/quantization.h"
#include "engine/ops/window.h"

namespace edgewise::ops {

enum class PoolKind { kMax, kAverage };

inline std::span<const std::string_view> names_of(PoolKind /*unused*/) {
  static constexpr std::string_view kNames[] = {"max", "average"};
  return kNames;
}

struct PoolGeometry {
  Window window;
  Layout layout = Layout::kChannelsFirst;
  bool overhang = false;       // ONNX's ceil_mode
  bool count_padding = false;  // ONNX's count_include_pad; the overhang never counts

  void fields(FieldVisitor& visit);
  Result<TensorType> output_type(const TensorType& input) const;
};

// Max pooling ignores the padding, and also takes uint8.
struct Pool {
  static constexpr std::string_view kName = "Pool";
  static constexpr Arity kInputs{1, 1};
  PoolKind kind = PoolKind::kMax;
  PoolGeometry geometry;

  void fields(FieldVisitor& visit) {
    visit("kind", kind);
    geometry.fields(visit);
  }
  Result<TensorType> infer(const TensorTypes& inputs) const;
};

// rounding(float(sum of x - input_zero) * (scale / divisor)). A float32 output is not rounded.
struct QuantizedAveragePool {
  static constexpr std::string_view kName = "QuantizedAveragePool";
  static constexpr Arity kInputs{1, 1};
  static constexpr int64_t kMaxArea = int64_t{1} << 23;  // so that a sum fits in int32
  PoolGeometry geometry;
  int64_t input_zero = 0;
  float scale = 1;
  Rounding rounding;
  DType output = DType::kUint8;

  void fields(FieldVisitor& visit);
  Result<TensorType> infer(const TensorTypes& inputs) const;
};

}  // namespace edgewise::ops
