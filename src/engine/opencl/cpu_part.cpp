#include "engine/opencl/cpu_part.h"

#include <map>

namespace edgewise::opencl {
namespace {

CpuPart cut_part(const Plan& whole, size_t first, size_t end, const std::vector<size_t>& last_reader) {
  CpuPart part{first};
  std::map<TensorId, TensorId> own;
  const auto adopt = [&](TensorId id) {
    part.plan.tensors.push_back(whole.tensors[id]);
    return own[id] = part.plan.tensors.size() - 1;
  };
  for (size_t i = first; i < end; ++i) {
    Plan::Step& step = part.plan.steps.emplace_back(whole.steps[i]);
    for (TensorId& id : step.inputs) {
      if (!own.contains(id)) {
        adopt(id);
        if (!whole.tensors[id].constant) part.inputs.push_back(id);
      }
      id = own[id];
    }
    for (TensorId& id : step.outputs) {
      if (last_reader[id] >= end) part.outputs.push_back(id);
      id = adopt(id);
    }
  }
  for (const TensorId id : part.inputs) part.plan.inputs.push_back({"", own[id]});
  for (const TensorId id : part.outputs) part.plan.outputs.push_back({"", own[id]});
  return part;
}

}  // namespace

std::vector<CpuPart> cut_cpu_parts(const Plan& plan, const std::vector<bool>& on_cpu) {
  std::vector<size_t> last_reader(plan.tensors.size());
  for (size_t i = 0; i < plan.steps.size(); ++i) {
    for (const TensorId id : plan.steps[i].inputs) last_reader[id] = i;
  }
  for (const Plan::Binding& output : plan.outputs) last_reader[output.tensor] = plan.steps.size();
  std::vector<CpuPart> parts;
  for (size_t first = 0, end = 0; first < plan.steps.size(); first = ++end) {
    while (end < plan.steps.size() && on_cpu[end]) ++end;
    if (end > first) parts.push_back(cut_part(plan, first, end, last_reader));
  }
  return parts;
}

}  // namespace edgewise::opencl
