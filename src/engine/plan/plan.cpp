#include "engine/plan/plan.h"

namespace edgewise {
namespace {

std::vector<Port> ports_of(const Plan& plan, const std::vector<Plan::Binding>& bindings) {
  std::vector<Port> ports;
  ports.reserve(bindings.size());
  for (const Plan::Binding& binding : bindings)
    ports.push_back({binding.name, plan.tensors[binding.tensor].type});
  return ports;
}

// Which tensors hold a value at this point of a run.
class Written {
 public:
  explicit Written(const Plan& plan) {
    for (const Plan::Value& tensor : plan.tensors) written_.push_back(tensor.constant.has_value());
  }
  Result<void> read(TensorId id) const {
    if (id >= written_.size() || !written_[id]) return invalid("tensor {} is read before it is written", id);
    return {};
  }
  Result<void> write(TensorId id) {
    if (id >= written_.size() || written_[id]) return invalid("tensor {} is missing or written twice", id);
    written_[id] = true;
    return {};
  }

 private:
  std::vector<bool> written_;
};

Result<void> verify_step(const Plan& plan, const Plan::Step& step, Written& written) {
  for (const TensorId id : step.inputs) EW_TRY(written.read(id));
  for (const TensorId id : step.outputs) EW_TRY(written.write(id));
  if (EW_TRY(step.op.infer(plan.types_of(step.inputs))) != plan.types_of(step.outputs)) {
    return invalid("the outputs' types do not follow from the inputs' types");
  }
  return {};
}

}  // namespace

TensorTypes Plan::types_of(const std::vector<TensorId>& ids) const {
  TensorTypes types;
  types.reserve(ids.size());
  for (const TensorId id : ids) types.push_back(tensors[id].type);
  return types;
}

std::vector<Port> Plan::input_ports() const { return ports_of(*this, inputs); }
std::vector<Port> Plan::output_ports() const { return ports_of(*this, outputs); }

Result<void> verify(const Plan& plan) {
  for (const Plan::Value& tensor : plan.tensors) {
    EW_TRY(tensor.type.check());
    if (tensor.constant && tensor.constant->type() != tensor.type)
      return invalid("a constant has the wrong type");
  }
  Written written(plan);
  for (const Plan::Binding& input : plan.inputs) EW_TRY(written.write(input.tensor));
  for (const Plan::Step& step : plan.steps) {
    EW_TRY(verify_step(plan, step, written).within("step '{}' ({})", step.name, step.op.name()));
  }
  for (const Plan::Binding& output : plan.outputs) EW_TRY(written.read(output.tensor));
  return {};
}

}  // namespace edgewise
