#include "engine/opencl/placement.h"

#include <algorithm>

#include "base/text.h"
#include "engine/opencl/steps/step.h"

namespace edgewise::opencl {
namespace {

// Kernels compute in float32, which holds every value of these types exactly.
bool fits_in_a_float(DType dtype) { return dtype == DType::kFloat32 || size_of(dtype) <= 2; }

bool fits_kernel_limits(const ops::Window& window, ops::Layout layout) {
  constexpr int64_t kMaxWindow = 1 << 14;
  const auto fits = [](const ops::WindowAxis& s) {
    return std::max({s.reach(), s.dilation, s.stride, s.pad_before, s.pad_after}) <= kMaxWindow;
  };
  return layout == ops::Layout::kChannelsLast && fits(window.rows) && fits(window.columns);
}

class KernelCheck {
 public:
  KernelCheck(const Plan& plan, const Plan::Step& step) : plan_(plan), step_(step) {}

  bool has_kernel() const {
    const Op& op = step_.op;
    if (!lowering_of(op) || !takes_its_tensors()) return false;
    if (const auto* conv = op.as<ops::Conv>()) return takes_weights(conv->geometry, ops::Conv::kResidual);
    if (const auto* conv = op.as<ops::QuantizedConv>())
      return takes_weights(conv->geometry, ops::QuantizedConv::kScales);
    if (op.is<ops::ScaledDense>()) return takes_weights({}, ops::ScaledDense::kResidual);
    if (const auto* conv = op.as<ops::ConvTranspose>()) {
      constexpr int64_t kMaxPhases = 1024;  // each phase is a launch
      const ops::Window& window = conv->geometry.window;
      return takes_weights(conv->geometry, 3) && window.rows.stride * window.columns.stride <= kMaxPhases;
    }
    if (const auto* pool = op.as<ops::Pool>())
      return fits_kernel_limits(pool->geometry.window, pool->geometry.layout);
    if (const auto* pool = op.as<ops::QuantizedAveragePool>())
      return fits_kernel_limits(pool->geometry.window, pool->geometry.layout);
    if (op.is<ops::Attention>()) return has_room_for_scores();
    if (op.is<ops::Pad, ops::Gather, ops::Resize>()) return has_a_table();
    return takes_its_type();
  }

 private:
  const TensorType& input(size_t index) const { return plan_.tensors[step_.inputs[index]].type; }
  const TensorType& output() const { return plan_.tensors[step_.outputs[0]].type; }
  const std::optional<Tensor>& constant(size_t index) const {
    return plan_.tensors[step_.inputs[index]].constant;
  }

  bool takes_its_tensors() const {
    const auto takes = [](const TensorType& type) {
      return fits_in_a_float(type.dtype) && type.elements() > 0 && type.elements() <= kMaxKernelElements;
    };
    TensorTypes types = plan_.types_of(step_.inputs);
    if (step_.op.is<ops::Gather>()) types.pop_back();
    return takes(output()) && std::ranges::all_of(types, takes);
  }

  // Integers wrap and truncate, where floats do neither.
  bool takes_its_type() const {
    const Op& op = step_.op;
    const DType from = input(0).dtype, to = output().dtype;
    if (op.is<ops::Cast>()) return is_float(to) || to == from || to == DType::kBool || from == DType::kBool;
    if (const auto* unary = op.as<ops::Unary>(); unary && unary->kind == ops::UnaryKind::kNot) return true;
    if (const auto* binary = op.as<ops::Binary>(); binary && binary->kind >= ops::BinaryKind::kEqual)
      return true;
    return is_float(from) || !op.is<ops::Unary, ops::Binary, ops::MatMul, ops::Reduce>();
  }

  // Padding a group's outputs to whole vectors can make its weights four times as many.
  bool takes_weights(const ops::ConvGeometry& geometry, size_t end_of_constants) const {
    for (size_t i = 1; i < end_of_constants; ++i) {
      if (!constant(i)) return false;
    }
    return input(1).elements() <= kMaxKernelElements / 4 &&
           (input(1).rank() == 2 || fits_kernel_limits(geometry.window, geometry.layout));
  }

  bool has_room_for_scores() const {
    const TensorType& keys = input(ops::Attention::kKeys);
    return output().elements() / output().shape.back() * keys.shape[keys.rank() - 2] <= kMaxKernelElements;
  }

  // Whether resample.cl's table, which holds positions as floats, can express the step. An index that is out
  // of range is left for the CPU to report.
  bool has_a_table() const {
    const auto is_short = [](int64_t size) { return size <= ops::Resize::kMaxAxisSize; };
    if (!std::ranges::all_of(input(0).shape, is_short) || !std::ranges::all_of(output().shape, is_short))
      return false;
    if (step_.op.is<ops::Resize, ops::Pad>()) return true;
    const auto* gather = step_.op.as<ops::Gather>();
    if (!constant(1)) return false;
    const int64_t size = input(0).shape[gather->axis];
    return std::ranges::all_of(constant(1)->values<int64_t>(),
                               [&](int64_t i) { return i >= -size && i < size; });
  }

  const Plan& plan_;
  const Plan::Step& step_;
};

}  // namespace

Placement Placement::of(const Plan& plan) {
  constexpr int64_t kMaxNamed = 4;
  Placement placement;
  std::vector<std::string> named;
  int64_t unnamed = 0;
  for (const Plan::Step& step : plan.steps) {
    const TensorType& output = plan.tensors[step.outputs[0]].type;
    const bool on_cpu = !KernelCheck(plan, step).has_kernel();
    placement.on_cpu.push_back(on_cpu);
    int64_t& macs = on_cpu ? placement.cpu_macs : placement.device_macs;
    macs = saturating_add(macs, step.op.macs(plan.types_of(step.inputs), output));
    if (on_cpu && std::ssize(named) == kMaxNamed) ++unnamed;
    if (on_cpu && unnamed == 0)
      named.push_back(fmt::format("'{}' ({} to {})", step.name, step.op.name(), output.dtype));
  }
  placement.cpu_steps = join(named) + (unnamed > 0 ? fmt::format(" and {} more", unnamed) : "");
  return placement;
}

Result<void> Placement::check_all_on_device() const {
  if (cpu_steps.empty()) return {};
  return unsupported("OpenCL has no kernel for {}", cpu_steps)
      .hint("without --no-fallback those steps run on the CPU");
}

}  // namespace edgewise::opencl
