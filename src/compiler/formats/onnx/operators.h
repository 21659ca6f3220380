// The ONNX operators that we import. Each family in operators/ lowers its operators, for every opset, onto
// the few general ones of ops/, and lists them in a table.
#pragma once

#include <span>
#include <string_view>
#include <variant>

#include "compiler/formats/onnx/node.h"

namespace edgewise::formats {

inline constexpr int64_t kOldestOpset = 7;
inline constexpr int64_t kNewestOpset = 27;

struct OnnxOperator {
  // With its domain in front, unless that is the standard one: "com.microsoft.QLinearAdd".
  std::string_view name;
  // The required inputs come first.
  Arity inputs;
  std::variant<Operand (*)(OnnxNode&), Result<ValueIds> (*)(OnnxNode&)> lower;
  // The operator's restrictions, for the manual.
  std::string_view limits = {};
};

using OnnxOperators = std::span<const OnnxOperator>;

inline constexpr int64_t kManyInputs = ops::Concat::kInputs.most;

OnnxOperators activation_operators();
OnnxOperators attention_operators();
OnnxOperators einsum_operators();
OnnxOperators elementwise_operators();
OnnxOperators indexing_operators();
OnnxOperators integer_operators();
OnnxOperators linear_operators();
OnnxOperators movement_operators();
OnnxOperators normalization_operators();
OnnxOperators pooling_operators();
OnnxOperators quantization_operators();
OnnxOperators recurrent_operators();
OnnxOperators reduction_operators();
OnnxOperators resize_operators();
OnnxOperators shape_operators();
OnnxOperators signal_operators();

// Every family's rows, sorted by name.
OnnxOperators onnx_operators();
const OnnxOperator* find_onnx_operator(std::string_view name);

}  // namespace edgewise::formats
