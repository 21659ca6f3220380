#pragma once

#include <set>

#include "evaluation/inference/inference.h"

namespace edgewise {

// What a feed has done, and what is left. Any thread may use it.
class InferenceProgress {
 public:
  InferenceProgress(const Chunks& chunks, size_t variants, Progress progress);

  bool wants(size_t variant, int64_t chunk) const;
  // Those that any variant wants.
  std::vector<int64_t> chunks_left() const;

  void enter(size_t variant, int64_t chunk, const Hash& part, int64_t resumed_samples = 0);
  // Too many unreadable samples fail every variant.
  void enter_skipped(int64_t chunk, const std::vector<SkippedSample>& skipped);
  // A transient error fails the variant only if it keeps coming with no chunk finished in between.
  void blame(size_t variant, const Error& error);
  void fail_unfinished(const Error& error);

  InferenceResults close(const Journal& journal);

 private:
  struct Account {
    std::vector<std::optional<Hash>> parts;
    int64_t finished = 0, resumed = 0, strikes = 0;
    std::optional<Error> failure;
  };

  Chunks chunks_;
  Progress progress_;
  mutable std::recursive_mutex mutex_;
  std::vector<Account> accounts_;
  std::set<int64_t> read_;
  std::vector<SkippedSample> skipped_;  // in the set's order
};

}  // namespace edgewise
