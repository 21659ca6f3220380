#pragma once

#include "engine/runtime/session.h"
#include "runner/messages.h"

namespace edgewise::runner {

// A loaded model, in edgewise's runtime or another, with the interface of Session.
class Executor {
 public:
  virtual ~Executor() = default;

  virtual const std::vector<Port>& inputs() const = 0;
  // Outputs with data-dependent shapes have the shapes of the last run.
  virtual const std::vector<Port>& outputs() const = 0;
  virtual size_t steps() const { return 0; }

  virtual std::span<std::byte> input(size_t index) = 0;
  virtual std::span<const std::byte> output(size_t index) const = 0;
  virtual Result<void> run(std::span<double> step_seconds) = 0;
};

// Wraps the CPU's or OpenCL's Session.
template <class AnySession>
class SessionExecutor : public Executor {
 public:
  explicit SessionExecutor(AnySession session) : session_(std::move(session)) {}

  const std::vector<Port>& inputs() const override { return session_.inputs(); }
  const std::vector<Port>& outputs() const override { return session_.outputs(); }
  size_t steps() const override { return session_.steps().size(); }
  std::span<std::byte> input(size_t index) override { return session_.input(index); }
  std::span<const std::byte> output(size_t index) const override { return session_.output(index); }
  Result<void> run(std::span<double> step_seconds) override { return session_.run(step_seconds); }

 private:
  AnySession session_;
};

// `heartbeat` is called after every run.
Result<Timings> time_runs(Executor& executor, const Schedule& schedule, const Heartbeat& heartbeat);

}  // namespace edgewise::runner
