// The protocol between the host and the runner. The host may send many requests before it has a reply. Each
// request gets one reply, under its number: the request's `Reply`, or a Failure. Both ends also send
// heartbeats. A message travels as its members, in order, so any change to them needs a new kProtocolVersion.
//
// Decoding rejects a message whose is_valid() is false, since data from a device is not trusted.
#pragma once

#include <algorithm>

#include "base/serializer.h"
#include "engine/pipeline/input_writer.h"
#include "engine/pipeline/pre_nms_top_k.h"
#include "engine/runtime/loader.h"

namespace edgewise {

// The number of tuning candidates stays on the device.
inline void serialize(Serializer& visit, StepInfo& s) { visit(s.name, s.op, s.kernel, s.macs, s.is_chained); }

}  // namespace edgewise

namespace edgewise::runner {

inline constexpr uint16_t kProtocolVersion = 9;

// The size limit of a message, apart from the tensors that its request calls for.
inline constexpr int64_t kMaxMessageBytes = 64 << 20;
inline constexpr int64_t kMaxThreads = 256;
inline constexpr int64_t kMaxRuns = 1'000'000;
inline constexpr int64_t kMaxRounds = 1000;

// False for NaN too.
inline bool is_duration(double seconds) { return seconds >= 0 && seconds < 1e9; }
inline bool is_size(int64_t count) { return count >= 0 && count < int64_t{1} << 56; }

struct Failure {
  int64_t kind = 0;  // an ErrorKind
  std::string message, remedy;
  bool is_transient = false;
  std::string log;
};

struct Done {};

// The connection

struct Machine {
  std::string cpu, soc, abi;  // the SoC is empty where the system names none
  std::vector<int> cores;     // that the runner may use
  int64_t big_cores = 1;      // all cores, unless the CPU is big.LITTLE
  std::vector<Isa> isas;      // supported, slowest first
  int64_t memory_bytes = 0;
  bool is_android = false;

  bool is_valid() const {
    return big_cores >= 1 && big_cores <= std::ssize(cores) && !isas.empty() && is_size(memory_bytes);
  }
};

// The first request.
struct Hello {
  using Reply = Machine;
  double silence_seconds = 30;  // the runner exits after receiving nothing for this long
  double step_seconds = 600;    // the time limit of one load, or one inference
  std::string folder;           // edgewise's folder on the device. If empty, files stay in memory
  int64_t store_limit = 0;
  Hash runner;  // the store never evicts this file
};

// Often enough that several in a row must go missing.
inline double seconds_between_heartbeats(double silence_seconds) {
  return std::min(silence_seconds / 5, 1.0);
}

struct Lease {
  bool is_granted = false;
  std::string holder;  // of the lock, if not granted
  // If granted: what the store could hold once emptied, and the memory that engines may use.
  int64_t store_bytes = 0, memory_bytes = 0;

  bool is_valid() const { return is_size(store_bytes) && is_size(memory_bytes); }
};

// The kind of lease that some work needs: none, shared or exclusive. A timing needs an exclusive lease.
enum class LeaseMode { kNothing, kShare, kAll };

inline std::span<const std::string_view> names_of(LeaseMode /*unused*/) {
  static constexpr std::string_view kNames[] = {"nothing", "share", "all"};
  return kNames;
}

// Tries once to take the device's lock. The host repeats the request until the lease is granted.
struct Lock {
  using Reply = Lease;
  LeaseMode need = LeaseMode::kShare;
  std::string holder;  // shown to other hosts; the same on a host's later connections
};

struct Unlock {
  using Reply = Done;
};

// The store of blobs

struct UploadStatus {
  int64_t bytes = 0;  // how much of the file the device has
  bool is_in_memory = false;

  bool is_valid() const { return is_size(bytes); }
};

// Starts or resumes an upload. Part messages then bring the bytes that the device lacks.
struct BeginUpload {
  using Reply = UploadStatus;
  Hash key;
  int64_t bytes = 0;
};

struct UploadPart {
  using Reply = Done;
  std::string bytes;
};

struct Removed {
  int64_t files = 0, bytes = 0;

  bool is_valid() const { return is_size(files) && is_size(bytes); }
};

// Removes all of edgewise's files from the device, the runner included.
struct Clean {
  using Reply = Removed;
  std::vector<std::string> folders;
};

// Engines. The host numbers them. Their requests are handled one at a time, in order.

struct Loaded {
  double seconds = 0;  // from mapping the file to being ready to run
  std::vector<StepInfo> steps;
  LoadReport report;
  int64_t memory_bytes = 0;  // an estimate of the peak, once the model has run

  bool is_valid() const {
    return is_duration(seconds) && is_size(memory_bytes) &&
           std::all_of(steps.begin(), steps.end(), [](const StepInfo& step) { return step.macs >= 0; });
  }
};

// Starts an engine for a stored plan, in a process of its own.
struct Load {
  using Reply = Loaded;
  int64_t engine = 0;
  Hash plan;
  int64_t threads = 1;
  Isa isa = Isa::kScalar;
  std::vector<int> cores;  // to pin to; empty to prefer the big cores
  LoadOptions options;
};

// Ends an engine at once, whatever it is doing.
struct Unload {
  using Reply = Done;
  int64_t engine = 0;
};

// A stored file of samples, one after another.
struct Samples {
  Hash key;
  int64_t count = 1;
  SampleLayout layout;

  bool is_valid() const { return count >= 1 && is_size(count) && layout.batch >= 1 && is_size(layout.batch); }
  int64_t inferences() const { return divide_up(count, layout.batch); }
};

// Which outputs to send back. The default is all.
struct OutputSelection {
  std::optional<int64_t> output;    // only this output
  std::optional<PreNmsTopK> top_k;  // or only the candidates that this selects
  bool keeps_shapes = false;        // for one inference, if shapes depend on the data

  bool includes(size_t index) const {
    return !top_k && output.value_or(index) == static_cast<int64_t>(index);
  }
};

struct Outputs {
  std::vector<Tensor> tensors;                     // each has a row for each inference
  std::vector<std::vector<Candidate>> candidates;  // for each sample, if `top_k` was set
};

struct Run {
  using Reply = Outputs;
  int64_t engine = 0;
  Samples samples;
  OutputSelection wanted;
};

// The types of the tensors in the reply, for a model with these outputs.
inline Result<TensorTypes> reply_types(const std::vector<Port>& outputs, const OutputSelection& wanted,
                                       int64_t inferences) {
  TensorTypes types;
  for (size_t i = 0; i < outputs.size(); ++i) {
    if (!wanted.includes(i)) continue;
    types.push_back({outputs[i].type.dtype, {inferences, outputs[i].type.elements()}});
    EW_TRY(types.back().check());
  }
  return types;
}

// A reading of the device's temperature and clock.
struct SensorReading {
  std::optional<double> celsius;
  std::optional<double> megahertz, top_megahertz;  // of the fastest core that the engine may use
  bool is_throttled = false;                       // thermal throttling is active

  bool is_valid() const {
    return celsius.value_or(0) > -274 && celsius.value_or(0) < 1000 && is_duration(megahertz.value_or(0)) &&
           is_duration(top_megahertz.value_or(0));
  }
};

struct Round {
  int64_t runs = 0;
  double seconds = 0;
  std::vector<double> run_seconds;  // thinned evenly if all rounds together would pass kMaxRuns
  SensorReading after;

  bool is_valid() const {
    return !run_seconds.empty() && runs >= std::ssize(run_seconds) && runs < int64_t{1} << 40 &&
           is_duration(seconds) && std::all_of(run_seconds.begin(), run_seconds.end(), is_duration);
  }
};

struct Timings {
  double first_run_seconds = 0;
  int64_t peak_rss_bytes = 0;
  SensorReading before;  // the rounds, but after the warm-up
  std::vector<Round> rounds;
  std::vector<double> step_seconds;  // means over further runs, since reading the clock slows a run

  bool is_valid() const {
    return is_duration(first_run_seconds) && is_size(peak_rss_bytes) &&
           std::all_of(step_seconds.begin(), step_seconds.end(), is_duration);
  }
};

struct Schedule {
  int64_t warmup_runs = 3;  // includes the first run
  int64_t rounds = 1;
  // The minimum length of each round.
  int64_t min_runs = 10;
  double min_seconds = 1;
  bool is_sustained = false;  // a round that overruns takes its time from the next ones
  bool profile = false;
  bool is_concurrent = false;  // runs together with other engines' concurrent benchmarks
};

// Times an engine on seeded inputs.
struct Benchmark {
  using Reply = Timings;
  int64_t engine = 0;
  Schedule schedule;
};

}  // namespace edgewise::runner
