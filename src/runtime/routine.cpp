#include "runtime/routine.h"

namespace edgewise::runtime {
namespace {

template <class T>
Result<Routine> prepare_as(const Op& op, const StepContext& step) {
  return prepare(*op.as<T>(), step);
}

template <class... Ops>
Result<Routine> prepare_listed(ops::List<Ops...> /*unused*/, const Op& op, const StepContext& step) {
  constexpr std::pair<std::string_view, decltype(&prepare_step)> kTable[] = {
      {Ops::kName, prepare_as<Ops>}...};
  for (const auto& [name, prepare_op] : kTable) {
    if (name == op.name()) return prepare_op(op, step);
  }
  return unsupported("it has no kernel");
}

}  // namespace

Result<void> StepContext::expect_float32() const {
  if (inputs[0].dtype != DType::kFloat32) return unsupported("it has no kernel for {}", inputs[0].dtype);
  return {};
}

Result<Routine> prepare_step(const Op& op, const StepContext& step) {
  return prepare_listed(ops::All{}, op, step);
}

}  // namespace edgewise::runtime
