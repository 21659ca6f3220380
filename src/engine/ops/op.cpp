#include "engine/ops/op.h"

namespace edgewise {

Result<TensorTypes> Op::as_list(Result<TensorType> type) { return TensorTypes{EW_TRY(std::move(type))}; }

Result<TensorTypes> Op::infer(const TensorTypes& inputs) const {
  if (std::ssize(inputs) < kind_->inputs.least || std::ssize(inputs) > kind_->inputs.most) {
    return invalid("{} cannot take {} inputs", name(), inputs.size());
  }
  TensorTypes outputs = EW_TRY(kind_->infer(op_.get(), inputs));
  for (const TensorType& output : outputs) EW_TRY(output.check());
  return outputs;
}

}  // namespace edgewise
