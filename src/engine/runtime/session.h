#pragma once

#include <functional>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "base/cpu.h"
#include "engine/plan/plan.h"

namespace edgewise {
namespace runtime {
class Program;
class WeightStore;
}  // namespace runtime

struct SessionOptions {
  int threads = 1;
  Isa isa = best_isa();
};

// Called between the steps of long work, to show that it goes on.
using Heartbeat = std::function<void()>;

struct StepInfo {
  std::string name;    // of the model's layer
  std::string op;      // "Conv"
  std::string kernel;  // "gemm_f32_6x16_avx2"
  int64_t macs = 0;
  int64_t choices = 1;      // the ways to prepare it, which tuning tries
  bool is_chained = false;  // it takes the rows of the step before it from the cache, as they are made
};

// A plan made ready for this CPU: kernels chosen, weights packed, memory laid out. One thread at a time may
// use it.
class Session {
 public:
  // Verifies the plan. The session keeps what it needs, so `plan` may go afterwards.
  static Result<Session> create(const Plan& plan, const SessionOptions& options = {});
  // The same, with a choice for each step or none, and a store that may hold an earlier load's weights.
  static Result<Session> create(const Plan& plan, const SessionOptions& options,
                                std::span<const int64_t> choices, runtime::WeightStore& store);

  Session(Session&&) noexcept;
  Session& operator=(Session&&) noexcept;
  ~Session();

  const std::vector<Port>& inputs() const;
  const std::vector<Port>& outputs() const;
  const std::vector<StepInfo>& steps() const;
  // What runs write to: all of its memory but the weights.
  int64_t working_bytes() const;

  // Where an input goes. It stays as written from one run to the next.
  std::span<std::byte> input(size_t index);
  // Where an output lies after a run, until the next one.
  std::span<const std::byte> output(size_t index) const;

  // Allocates nothing. It fails only on data that no answer exists for, such as an index out of range.
  // Where `step_seconds` has an element for each step, each step's time is added to it.
  Result<void> run(std::span<double> step_seconds = {});

  // Checks and copies the inputs, runs, and returns copies of the outputs.
  Result<std::vector<Tensor>> run_on(std::span<const Tensor> inputs);

 private:
  explicit Session(std::unique_ptr<runtime::Program> program);
  std::unique_ptr<runtime::Program> program_;
};

// Runs one operator, on scalar kernels, so that the result is the same on every machine.
Result<std::vector<Tensor>> evaluate(const Op& op, std::span<const Tensor> inputs);

}  // namespace edgewise
