#include "runtime/session.h"

#include <unistd.h>

#include <chrono>

#include "runtime/arena.h"
#include "runtime/routine.h"

namespace edgewise {
namespace {

constexpr int kMostThreads = 1024;

// Pages are granted when first touched, so asking for too many would end in a kill and not in an error.
Result<void> check_fits_in_memory(int64_t bytes) {
  const int64_t installed = saturating_multiply(sysconf(_SC_PHYS_PAGES), sysconf(_SC_PAGESIZE));
  if (bytes <= installed) return {};
  return invalid("a run needs {} MiB, and this machine has {} MiB", bytes >> 20, installed >> 20)
      .hint("use a smaller input or batch");
}

Result<runtime::Routine> prepare_routine(const Plan& plan, const Plan::Step& step,
                                         const SessionOptions& options) {
  runtime::StepContext context{kernels::kernels_for(options.isa), options.threads, plan.types_of(step.inputs),
                               plan.types_of(step.outputs)};
  const auto is_empty = [](const TensorType& type) { return type.elements() == 0; };
  if (std::all_of(context.outputs.begin(), context.outputs.end(), is_empty)) return runtime::Routine{"none"};
  for (const TensorId id : step.inputs) {
    const std::optional<Tensor>& constant = plan.tensors[id].constant;
    context.constants.push_back(constant ? &*constant : nullptr);
  }
  return runtime::prepare_step(step.op, context).within("step '{}' ({})", step.name, step.op.name());
}

}  // namespace

struct Session::State {
  struct Step {
    runtime::Routine routine;
    std::vector<std::byte*> inputs, outputs;
  };

  explicit State(int threads) : pool(threads) {}
  Result<void> prepare(const Plan& plan, const SessionOptions& options);
  Result<void> bind(const Plan& plan, const runtime::ArenaLayout& layout);

  ThreadPool pool;
  std::vector<Port> inputs, outputs;
  std::vector<StepInfo> infos;
  std::vector<Step> steps;
  std::vector<std::byte*> input_data, output_data;
  std::vector<Tensor> constants;  // those that a run reads
  std::shared_ptr<std::byte> arena, workspace, scratch;
  int64_t scratch_stride = 0;
};

Result<void> Session::State::prepare(const Plan& plan, const SessionOptions& options) {
  for (const Plan::Step& step : plan.steps) {
    runtime::Routine routine = EW_TRY(prepare_routine(plan, step, options));
    if (routine.packed_input)
      plan.source.evict(plan.tensors[step.inputs[*routine.packed_input]].constant->bytes());
    const int64_t macs = step.op.macs(plan.types_of(step.inputs), plan.tensors[step.outputs[0]].type);
    infos.push_back({step.name, std::string(step.op.name()), routine.kernel, macs});
    steps.push_back({std::move(routine)});
  }
  return {};
}

Result<void> Session::State::bind(const Plan& plan, const runtime::ArenaLayout& layout) {
  int64_t workspace_bytes = 0;
  for (const Step& step : steps) {
    scratch_stride = std::max(scratch_stride, round_up(step.routine.scratch_bytes, kAlignment));
    workspace_bytes = std::max(workspace_bytes, step.routine.workspace_bytes);
  }
  EW_TRY(check_fits_in_memory(layout.bytes + workspace_bytes + scratch_stride * pool.threads()));
  arena = allocate(layout.bytes);
  workspace = allocate(workspace_bytes);
  scratch = allocate(scratch_stride * pool.threads());

  const auto address = [&](TensorId id) {
    const TensorId owner = layout.owners[id];
    const std::optional<Tensor>& constant = plan.tensors[owner].constant;
    return constant ? constants.emplace_back(*constant).bytes().data() : arena.get() + layout.offsets[owner];
  };
  for (size_t i = 0; i < steps.size(); ++i) {
    Step& step = steps[i];
    for (const TensorId id : plan.steps[i].inputs) {
      step.inputs.push_back(step.routine.packed_input == step.inputs.size() ? nullptr : address(id));
    }
    for (const TensorId id : plan.steps[i].outputs) step.outputs.push_back(address(id));
  }
  for (const Plan::Binding& input : plan.inputs) input_data.push_back(address(input.tensor));
  for (const Plan::Binding& output : plan.outputs) output_data.push_back(address(output.tensor));
  return {};
}

Session::Session(std::unique_ptr<State> state) : state_(std::move(state)) {}
Session::Session(Session&&) noexcept = default;
Session& Session::operator=(Session&&) noexcept = default;
Session::~Session() = default;

Result<Session> Session::create(const Plan& plan, const SessionOptions& options) {
  if (!cpu_supports(options.isa)) return invalid("this processor lacks {}", name_of(options.isa));
  if (options.threads < 1 || options.threads > kMostThreads) {
    return invalid("{} threads is outside 1 to {}", options.threads, kMostThreads);
  }
  EW_TRY(verify(plan));
  const runtime::ArenaLayout layout = runtime::lay_out_arena(plan);
  EW_TRY(check_fits_in_memory(layout.bytes));
  auto state = std::make_unique<State>(options.threads);
  state->inputs = plan.input_ports();
  state->outputs = plan.output_ports();
  EW_TRY(state->prepare(plan, options));
  EW_TRY(state->bind(plan, layout));
  return Session(std::move(state));
}

const std::vector<Port>& Session::inputs() const { return state_->inputs; }
const std::vector<Port>& Session::outputs() const { return state_->outputs; }
const std::vector<StepInfo>& Session::steps() const { return state_->infos; }

std::span<std::byte> Session::input(size_t index) {
  return {state_->input_data[index], static_cast<size_t>(inputs()[index].type.bytes())};
}

std::span<const std::byte> Session::output(size_t index) const {
  return {state_->output_data[index], static_cast<size_t>(outputs()[index].type.bytes())};
}

Result<void> Session::run(std::span<double> step_seconds) {
  using Clock = std::chrono::steady_clock;
  State& state = *state_;
  const bool timed = step_seconds.size() == state.steps.size();
  std::atomic<const char*> failure = nullptr;
  for (size_t i = 0; i < state.steps.size(); ++i) {
    const State::Step& step = state.steps[i];
    if (!step.routine.run) continue;
    const Clock::time_point start = timed ? Clock::now() : Clock::time_point();
    step.routine.run({step.inputs, step.outputs, state.workspace.get(), state.scratch.get(),
                      state.scratch_stride, state.pool, failure});
    if (timed) step_seconds[i] += std::chrono::duration<double>(Clock::now() - start).count();
    if (failure) return invalid("step '{}' ({}): {}", state.infos[i].name, state.infos[i].op, failure.load());
  }
  return {};
}

Result<std::vector<Tensor>> Session::run_on(std::span<const Tensor> tensors) {
  if (tensors.size() != inputs().size()) {
    return invalid("the model takes {} inputs, and {} were given", inputs().size(), tensors.size());
  }
  for (size_t i = 0; i < tensors.size(); ++i) {
    if (tensors[i].type() != inputs()[i].type) {
      return invalid("input '{}' must be {}, and is {}", inputs()[i].name, inputs()[i].type,
                     tensors[i].type());
    }
    std::copy(tensors[i].bytes().begin(), tensors[i].bytes().end(), input(i).begin());
  }
  EW_TRY(run());
  std::vector<Tensor> results;
  for (size_t i = 0; i < outputs().size(); ++i) {
    std::copy(output(i).begin(), output(i).end(), results.emplace_back(outputs()[i].type).bytes().begin());
  }
  return results;
}

}  // namespace edgewise
