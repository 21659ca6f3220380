// The devices of a sweep. One that cannot be reached fails its own rows alone.
#pragma once

#include "workflow/sweep/jobs/job_list.h"

namespace edgewise {

// What a sweep must know of a device to plan its jobs and find them in the cache. It is remembered, so that a
// dry run need not connect.
struct BoardFacts {
  std::string name;
  std::string identity;  // empty where it was never reached
  bool is_remote = true, is_emulated = false;
  Isa best_isa = Isa::kScalar;

  void fields(Serializer& visit) { visit(name, identity, is_remote, is_emulated, best_isa); }
};

struct Board : BoardFacts {
  size_t request = 0;                            // among the sweep's devices
  std::vector<std::shared_ptr<Device>> devices;  // it and its twins. None in a dry run, or after a failure
  std::optional<Error> failure;

  static Board of(const std::shared_ptr<Device>& device);
};

// The same for a back end on a device.
struct PlaceFacts {
  std::string engine;  // see Target::describe()
  bool is_timed = true;

  void fields(Serializer& visit) { visit(engine, is_timed); }
};

// A device with a back end.
struct Place {
  const Board* board = nullptr;
  const Backend* backend = nullptr;
  EngineRequest engine;
  Limits limits;
  std::optional<Target> target;
  std::optional<Error> failure;
  PlaceFacts facts;

  // Refuses a request that the device cannot meet.
  static Result<Place> of(const Board& board, const Backend& backend, const RunRequest& run,
                          StepCache& cache);

  bool is_like_host() const;
  // Adds what its outputs depend on, and its timings too if `is_timed`.
  void describe(CacheKey& cache_key, bool is_timed) const;
};

// Does the work on the target's device or, once that is lost, on a twin.
template <class T>
Result<T> on_any_board(Target target, const std::function<Result<T>(const Target&)>& work) {
  for (size_t twin = 0;; ++twin) {
    Result<T> result = work(target);
    if (result.ok() || target.device->check_not_lost().ok() || twin == target.replicas.size()) return result;
    target.device = target.replicas[twin];
  }
}

// Fails on a mistake in an address, and where no device at all can be reached.
Result<std::deque<Board>> open_boards(const SweepRequest& request, StepCache& cache, JobList& jobs);

}  // namespace edgewise
