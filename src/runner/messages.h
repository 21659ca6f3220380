// What the host and the runner say to each other. The host sends one request and waits for its reply, which
// is the request's `Reply` or a Failure. Any change to a message needs a new kProtocolVersion.
#pragma once

#include "runner/wire.h"

namespace edgewise::runner {

inline constexpr uint16_t kProtocolVersion = 3;

// The most that a message may hold, apart from the tensors that the loaded plan calls for.
inline constexpr int64_t kMaxMessageBytes = 64 << 20;
inline constexpr int64_t kMaxThreads = 256;
inline constexpr int64_t kMaxRuns = 1'000'000;

enum class MessageKind : uint16_t {
  kFailure,
  kReply,
  kHello,
  kUpload,
  kLoad,
  kRun,
  kRunPictures,
  kBenchmark
};

struct Failure {
  int64_t kind = 0;  // an ErrorKind
  std::string message, remedy;
  void fields(Wire& wire) { wire(kind, message, remedy); }
};

struct Done {
  void fields(Wire& /*wire*/) {}
};

struct Machine {
  std::string cpu;
  int64_t cores = 1;
  std::vector<Isa> isas;  // those that it has, slowest first
  int64_t big_cores = 1;  // all of them, unless the CPU is mixed
  void fields(Wire& wire) { wire(cpu, cores, isas, big_cores); }
};

struct Hello {
  static constexpr MessageKind kKind = MessageKind::kHello;
  using Reply = Machine;
  void fields(Wire& /*wire*/) {}
};

// The next part of a plan file. Parts are small, so that they do not show in the runner's peak memory.
struct Upload {
  static constexpr MessageKind kKind = MessageKind::kUpload;
  static constexpr size_t kPartBytes = 64 << 10;
  using Reply = Done;
  std::string part;
  void fields(Wire& wire) { wire(part); }
};

struct Loaded {
  double seconds = 0;  // from opening the file to being ready to run
  std::vector<StepInfo> steps;
  LoadReport report;
  void fields(Wire& wire) { wire(seconds, steps, report); }
};

// Makes the uploaded plan ready to run, in place of any earlier one.
struct Load {
  static constexpr MessageKind kKind = MessageKind::kLoad;
  using Reply = Loaded;
  int64_t threads = 1;
  Isa isa = Isa::kScalar;
  LoadOptions options;
  void fields(Wire& wire) { wire(threads, isa, options); }
};

struct Outputs {
  std::vector<Tensor> tensors;
  void fields(Wire& wire) { wire(tensors); }
};

struct Run {
  static constexpr MessageKind kKind = MessageKind::kRun;
  using Reply = Outputs;
  std::vector<Tensor> inputs;
  void fields(Wire& wire) { wire(inputs); }
};

// Normalises pictures and runs them, a batch at a time. Each output comes back with a row for each batch.
struct RunPictures {
  static constexpr MessageKind kKind = MessageKind::kRunPictures;
  using Reply = Outputs;
  Normalization normalization;
  Tensor pixels;  // uint8, a row for each picture
  void fields(Wire& wire) { wire(normalization, pixels); }
};

struct Timings {
  double first_run_seconds = 0;
  std::vector<double> run_seconds;
  std::vector<double> step_seconds;  // means over further runs, since reading the clock slows a run
  int64_t peak_rss_bytes = 0;
  void fields(Wire& wire) { wire(first_run_seconds, run_seconds, step_seconds, peak_rss_bytes); }
};

// Times the plan on seeded inputs.
struct Benchmark {
  static constexpr MessageKind kKind = MessageKind::kBenchmark;
  using Reply = Timings;
  int64_t warmup_runs = 3;  // the first run is one of them
  int64_t least_runs = 10;
  double least_seconds = 1;
  bool profile = false;
  void fields(Wire& wire) { wire(warmup_runs, least_runs, least_seconds, profile); }
};

}  // namespace edgewise::runner
