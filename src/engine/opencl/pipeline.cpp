#include "engine/opencl/pipeline.h"

#include <algorithm>

#include "engine/opencl/placement.h"

namespace edgewise::opencl {

Result<void> Pipeline::build(const Plan& plan, const Options& options, const SessionOptions& cpu,
                             Programs& programs, const Chooser& choose, const Heartbeat& heartbeat) {
  const Placement placement = Placement::of(plan);
  if (!options.may_fall_back) EW_TRY(placement.check_all_on_device());
  const LoweredPlan lowered(plan, placement.on_cpu, context_, options);
  checks_bounds_ = options.checks_bounds;
  inputs = plan.input_ports();
  outputs = plan.output_ports();
  for (const Plan::Binding& input : plan.inputs) {
    const Tensor& data = input_data.emplace_back(plan.tensors[input.tensor].type);
    tasks_.push_back({0, Copy{lowered.operand(input.tensor), data.bytes(), {}}});
  }
  EW_TRY(add_steps(plan, placement.on_cpu, lowered, cpu, choose));
  for (const Plan::Binding& output : plan.outputs) {
    Tensor& data = output_data.emplace_back(plan.tensors[output.tensor].type);
    tasks_.push_back({0, Copy{lowered.operand(output.tensor), {}, data.bytes()}});
  }
  EW_TRY(bind(programs, heartbeat));
  return cache_programs(programs, heartbeat);
}

Result<void> Pipeline::add_steps(const Plan& plan, const std::vector<bool>& on_cpu,
                                 const LoweredPlan& lowered, const SessionOptions& cpu,
                                 const Chooser& choose) {
  const std::vector<CpuPart> parts = cut_cpu_parts(plan, on_cpu);
  for (auto part = parts.begin(); infos.size() < plan.steps.size();) {
    const size_t index = infos.size();
    if (on_cpu[index]) {
      EW_TRY(add_cpu_part(*part++, lowered, cpu));
      continue;
    }
    const Plan::Step& step = plan.steps[index];
    const KernelCandidate candidate =
        EW_TRY(choose(lowered.candidates(index)).within("step '{}' ({})", step.name, step.op.name()));
    infos.push_back({step.name, std::string(step.op.name()), candidate.name,
                     step.op.macs(plan.types_of(step.inputs), plan.tensors[step.outputs[0]].type)});
    for (const Launch& launch : candidate.launches) tasks_.push_back({index, DeviceWork{launch}});
  }
  return {};
}

Result<void> Pipeline::add_cpu_part(const CpuPart& part, const LoweredPlan& lowered,
                                    const SessionOptions& cpu) {
  edgewise::Session& session = cpu_sessions_.emplace_back(EW_TRY(edgewise::Session::create(part.plan, cpu)));
  for (size_t i = 0; i < part.inputs.size(); ++i)
    tasks_.push_back({part.first, Copy{lowered.operand(part.inputs[i]), {}, session.input(i)}});
  tasks_.push_back({part.first, CpuWork{&session}});
  for (size_t i = 0; i < part.outputs.size(); ++i)
    tasks_.push_back({part.first, Copy{lowered.operand(part.outputs[i]), session.output(i), {}}});
  for (const StepInfo& step : session.steps()) infos.emplace_back(step).kernel.insert(0, "cpu_");
  return {};
}

Result<void> Pipeline::bind(Programs& programs, const Heartbeat& heartbeat) {
  Uses uses;
  for (const Task& task : tasks_) {
    if (const auto* copy = std::get_if<Copy>(&task.work)) uses.push_back({&copy->place});
    if (const auto* work = std::get_if<DeviceWork>(&task.work)) uses.push_back(work->launch.operands());
  }
  buffers_ = EW_TRY(Buffers::allocate(context_, uses));
  device_bytes = buffers_.bytes();
  for (size_t i = 0; i < tasks_.size(); ++i) {
    auto* work = std::get_if<DeviceWork>(&tasks_[i].work);
    if (!work) continue;
    const StepInfo& step = infos[tasks_[i].step];
    work->kernel = EW_TRY(Kernel::bind(context_, programs, buffers_, work->launch, static_cast<int64_t>(i))
                              .within("step '{}' ({})", step.name, step.op));
    launches += divide_up(work->kernel->groups(), work->kernel->slice());
    heartbeat();
  }
  return {};
}

// Afterwards a launch holds only the names of its arguments, so the plan's weights can be freed.
Result<void> Pipeline::cache_programs(Programs& programs, const Heartbeat& heartbeat) {
  std::vector<DeviceWork*> all;
  for (Task& task : tasks_) {
    if (auto* work = std::get_if<DeviceWork>(&task.work)) all.push_back(work);
  }
  for (const DeviceWork* work : all) {
    if (!programs.is_new(work->launch)) continue;
    double unused = 0;
    EW_TRY(perform(*work, {&unused, 1}));
    heartbeat();
  }
  for (DeviceWork* work : all) {
    programs.cache_binary(work->launch);
    heartbeat();
    for (Launch::Argument& argument : work->launch.arguments) {
      if (auto* named = std::get_if<Launch::Named>(&argument)) named->operand = {};
    }
  }
  return {};
}

Result<void> Pipeline::wait() const {
  return check(context_.api.clFinish(context_.queue.get()), "finish its work");
}

Result<void> Pipeline::perform(const Copy& copy, std::span<double> /*seconds*/) const {
  if (copy.upload.empty() && copy.download.empty()) return {};
  const Api& api = context_.api;
  const cl_mem buffer = buffers_.of(copy.place);
  const size_t offset = (buffers_.origin(copy.place) + copy.place.offset) * size_of(copy.place.storage);
  return check(copy.upload.empty()
                   ? api.clEnqueueReadBuffer(context_.queue.get(), buffer, CL_FALSE, offset,
                                             copy.download.size(), copy.download.data(), 0, nullptr, nullptr)
                   : api.clEnqueueWriteBuffer(context_.queue.get(), buffer, CL_FALSE, offset,
                                              copy.upload.size(), copy.upload.data(), 0, nullptr, nullptr),
               "copy a tensor");
}

Result<void> Pipeline::perform(const DeviceWork& work, std::span<double> seconds) const {
  const Kernel& kernel = *work.kernel;
  if (seconds.empty()) return kernel.start();
  EW_TRY(wait());
  for (int64_t first = 0; first < kernel.groups(); first += kernel.slice())
    seconds[0] += EW_TRY(kernel.time(first, kernel.slice()));
  return {};
}

Result<void> Pipeline::perform(const CpuWork& work, std::span<double> seconds) const {
  EW_TRY(wait());
  return work.session->run(seconds.first(seconds.empty() ? 0 : work.session->steps().size()));
}

Result<void> Pipeline::check_for_fault() const {
  int32_t fault = 0;
  EW_TRY(check(context_.api.clEnqueueReadBuffer(context_.queue.get(), buffers_.fault(), CL_TRUE, 0,
                                                sizeof fault, &fault, 0, nullptr, nullptr),
               "read the checks' result"));
  if (fault == 0) return {};
  const int64_t tensor = fault / 2 - 1;
  const Task& task = tasks_.at(tensor / Kernel::kMaxArguments);
  const Launch& launch = std::get<DeviceWork>(task.work).launch;
  return device_failure("the kernel '{}' {} outside its tensor '{}'", launch.kernel,
                        fault % 2 ? "writes" : "reads",
                        std::get<Launch::Named>(launch.arguments.at(tensor % Kernel::kMaxArguments)).name)
      .within("step '{}' ({})", infos[task.step].name, infos[task.step].op)
      .hint("please report it");
}

// Waits even after a failure, since copies in flight use the caller's memory.
Result<void> Pipeline::run(std::span<double> step_seconds) {
  Result<void> started;
  for (auto task = tasks_.begin(); task != tasks_.end() && started.ok(); ++task) {
    const std::span<double> seconds = step_seconds.subspan(step_seconds.empty() ? 0 : task->step);
    started = std::visit([&](const auto& work) { return perform(work, seconds); }, task->work);
  }
  const Result<void> finished = wait();
  if (!started.ok()) return started;
  return finished.ok() && checks_bounds_ ? check_for_fault() : finished;
}

}  // namespace edgewise::opencl
