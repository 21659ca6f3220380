#include "engine/runtime/session.h"

#include "engine/runtime/program.h"

namespace edgewise {

Session::Session(std::unique_ptr<runtime::Program> program) : program_(std::move(program)) {}
Session::Session(Session&&) noexcept = default;
Session& Session::operator=(Session&&) noexcept = default;
Session::~Session() = default;

Result<Session> Session::create(const Plan& plan, const SessionOptions& options) {
  runtime::WeightStore store;
  return create(plan, options, {}, store);
}

Result<Session> Session::create(const Plan& plan, const SessionOptions& options,
                                std::span<const int64_t> choices, runtime::WeightStore& store) {
  constexpr int kMaxThreads = 1024;
  if (!cpu_supports(options.isa)) return invalid("this processor lacks {}", name_of(options.isa));
  if (options.threads < 1 || options.threads > kMaxThreads) {
    return invalid("{} threads is outside 1 to {}", options.threads, kMaxThreads);
  }
  EW_TRY(verify(plan));
  auto program = std::make_unique<runtime::Program>(options.threads);
  EW_TRY(program->build(plan, kernels::kernels_for(options.isa), choices, store));
  return Session(std::move(program));
}

const std::vector<Port>& Session::inputs() const { return program_->inputs; }
const std::vector<Port>& Session::outputs() const { return program_->outputs; }
const std::vector<StepInfo>& Session::steps() const { return program_->infos; }

int64_t Session::working_bytes() const { return program_->working_bytes; }

std::span<std::byte> Session::input(size_t index) {
  return {program_->input_data[index], static_cast<size_t>(inputs()[index].type.bytes())};
}

std::span<const std::byte> Session::output(size_t index) const {
  return {program_->output_data[index], static_cast<size_t>(outputs()[index].type.bytes())};
}

Result<void> Session::run(std::span<double> step_seconds) {
  return program_->run(step_seconds.size() == steps().size() ? step_seconds : std::span<double>());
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
