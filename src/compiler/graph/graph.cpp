#include "compiler/graph/graph.h"

#include <algorithm>

#include "compiler/graph/stored_weights.h"
#include "engine/ops/movement.h"
#include "engine/ops/pool.h"
#include "engine/ops/quantization.h"
#include "engine/ops/resample.h"
#include "engine/runtime/session.h"

namespace edgewise {
namespace {

// Constant folding has budgets of memory and work: a fixed part, and a part for each byte of the model's own
// constants. Work counts elements read and multiply-accumulates.
constexpr int64_t kFoldedBytes = int64_t{256} << 20, kFoldedBytesPerModelByte = 16;
constexpr int64_t kFoldingWork = int64_t{1} << 28, kFoldingWorkPerModelByte = 64;
// Folding uses scalar kernels, so a larger product is left to run on the device.
constexpr int64_t kMaxFoldedMacs = int64_t{1} << 24;

}  // namespace

ValueId Graph::add_value(Value value) {
  values_.push_back(std::move(value));
  return static_cast<ValueId>(values_.size() - 1);
}

Result<ValueId> Graph::add_input(std::string name, TensorType type) {
  EW_TRY(type.check());
  inputs_.push_back({std::move(name), add_value({std::move(type)})});
  return inputs_.back().value;
}

ValueId Graph::add_constant(Tensor tensor) {
  if (!is_successor_) model_bytes_ += tensor.type().bytes();
  return add_value({tensor.type(), std::move(tensor)});
}

Graph Graph::successor() const {
  Graph graph;
  graph.model_bytes_ = model_bytes_;
  graph.is_successor_ = true;
  return graph;
}

Result<void> Graph::charge_folding(const ValueIds& inputs, const TensorTypes& outputs, int64_t macs) {
  for (const TensorType& output : outputs) folded_bytes_ += output.bytes();
  if (const int64_t limit = kFoldedBytes + kFoldedBytesPerModelByte * model_bytes_; folded_bytes_ > limit) {
    return invalid("the model's constants grow to {} MiB when folded, over the limit of {} MiB",
                   folded_bytes_ >> 20, limit >> 20);
  }
  folding_work_ += macs;
  for (const ValueId input : inputs) folding_work_ += type(input).elements();
  if (const int64_t limit = kFoldingWork + kFoldingWorkPerModelByte * model_bytes_; folding_work_ > limit) {
    return invalid("folding the model's constants is over the limit of {} operations", limit);
  }
  return {};
}

Result<ValueIds> Graph::fold(const Op& op, const ValueIds& inputs, const TensorTypes& outputs) {
  const int64_t macs = op.macs(types(inputs), outputs[0]);
  // Dequantize is not folded, so that weights stay quantized. Nor is pooling, whose cost the budget cannot
  // see.
  if (macs > kMaxFoldedMacs || op.is<ops::Dequantize>() || op.is<StoredWeights>() || op.is<ops::Pool>() ||
      op.is<ops::RoiAlign>())
    return ValueIds{};
  const bool is_free = op.is<ops::Reshape>();
  if (!is_free) EW_TRY(charge_folding(inputs, outputs, macs));

  std::vector<Tensor> operands;
  for (const ValueId input : inputs) {
    const bool widens = type(input).dtype == DType::kFloat16 && !is_free;
    operands.push_back(widens ? constant(input)->converted(DType::kFloat32) : *constant(input));
  }
  const Result<std::vector<Tensor>> results = evaluate(op, operands);
  if (!results.ok())
    return results.error().kind() == ErrorKind::kUnsupported ? Result(ValueIds{}) : results.error();
  ValueIds values;
  for (size_t i = 0; i < outputs.size(); ++i)
    values.push_back(add_value({outputs[i], (*results)[i].converted(outputs[i].dtype)}));
  return values;
}

Result<ValueIds> Graph::add_node(const Op& op, ValueIds inputs, std::string name) {
  const TensorTypes output_types = EW_TRY(op.infer(types(inputs)));
  const auto is_constant = [&](ValueId input) { return constant(input) != nullptr; };
  if (std::ranges::all_of(inputs, is_constant)) {
    ValueIds folded = EW_TRY(fold(op, inputs, output_types));
    if (!folded.empty()) return folded;
  }
  ValueIds outputs;
  for (const TensorType& type : output_types)
    outputs.push_back(add_value({type, std::nullopt, nodes_.size()}));
  nodes_.push_back({op, std::move(inputs), outputs, std::move(name)});
  return outputs;
}

Result<ValueId> Graph::add(const Op& op, ValueIds inputs, std::string name) {
  return EW_TRY(add_node(op, std::move(inputs), std::move(name)))[0];
}

TensorTypes Graph::types(const ValueIds& values) const {
  TensorTypes result;
  result.reserve(values.size());
  for (const ValueId value : values) result.push_back(type(value));
  return result;
}

const Tensor* Graph::constant(ValueId value) const {
  const std::optional<Tensor>& tensor = values_[value].constant;
  return tensor ? &*tensor : nullptr;
}

const Node* Graph::producer(ValueId value) const {
  const std::optional<size_t>& index = values_[value].producer;
  return index ? &nodes_[*index] : nullptr;
}

void Graph::begin_tracing() {
  for (const Node& node : nodes_) {
    for (const ValueId output : node.outputs) {
      if (is_float(type(output).dtype)) set_origin(output, {output});
    }
  }
}

void Graph::set_origin(ValueId value, Origin origin) {
  values_[value].origin = std::make_shared<Origin>(origin);
  const Node* node = producer(value);
  if (!node || !node->op.is<ops::Dequantize>()) return;
  const Tensor *scale = constant(node->inputs[1]), *zero_point = constant(node->inputs[2]);
  if (!scale || !zero_point || scale->elements() != 1 || shape(node->inputs[0]) != shape(value)) return;
  origin.scale = scale->to_vector<float>()[0];
  origin.zero_point = zero_point->to_vector<float>()[0];
  values_[node->inputs[0]].origin = std::make_shared<Origin>(origin);
}

std::vector<Port> Graph::ports(const std::vector<NamedValue>& values) const {
  std::vector<Port> result;
  result.reserve(values.size());
  for (const NamedValue& value : values) result.push_back({value.name, type(value.value)});
  return result;
}

Result<Tensor> apply_op(const Op& op, const std::vector<Tensor>& operands) {
  return EW_TRY(evaluate(op, operands))[0];
}

}  // namespace edgewise
