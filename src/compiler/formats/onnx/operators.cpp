#include "compiler/formats/onnx/operators.h"

#include <algorithm>

namespace edgewise::formats {

OnnxOperators onnx_operators() {
  static const std::vector<OnnxOperator> all = [] {
    std::vector<OnnxOperator> rows;
    for (const OnnxOperators family :
         {activation_operators(), attention_operators(), einsum_operators(), elementwise_operators(),
          indexing_operators(), integer_operators(), linear_operators(), movement_operators(),
          normalization_operators(), pooling_operators(), quantization_operators(), recurrent_operators(),
          reduction_operators(), resize_operators(), shape_operators(), signal_operators()}) {
      rows.insert(rows.end(), family.begin(), family.end());
    }
    std::ranges::sort(rows, {}, &OnnxOperator::name);
    return rows;
  }();
  return all;
}

const OnnxOperator* find_onnx_operator(std::string_view name) {
  const OnnxOperators all = onnx_operators();
  const auto row = std::ranges::lower_bound(all, name, {}, &OnnxOperator::name);
  return row != all.end() && row->name == name ? &*row : nullptr;
}

}  // namespace edgewise::formats
