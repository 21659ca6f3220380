#pragma once

#include <set>

#include "evaluation/inference/inference.h"

namespace edgewise {

// Which chunks each variant has finished. Thread-safe.
class InferenceProgress {
 public:
  InferenceProgress(const Chunks& chunks, size_t variants, Progress progress);

  bool wants(size_t variant, int64_t chunk) const;
  // The chunks that any variant still needs.
  std::vector<int64_t> chunks_left() const;

  void record_done(size_t variant, int64_t chunk, const Hash& part, int64_t resumed_samples = 0);
  // Too many unreadable samples fail every variant.
  void record_skipped(int64_t chunk, const std::vector<SkippedSample>& skipped);
  // A transient error fails the variant only if it keeps coming with no chunk finished in between.
  void record_failure(size_t variant, const Error& error);
  void fail_unfinished(const Error& error);

  InferenceResults close(const Journal& journal);

 private:
  struct VariantProgress {
    std::vector<std::optional<Hash>> parts;
    int64_t finished = 0, resumed = 0, retries = 0;
    std::optional<Error> failure;
  };

  Chunks chunks_;
  Progress progress_;
  mutable std::recursive_mutex mutex_;
  std::vector<VariantProgress> variants_;
  std::set<int64_t> read_;
  std::vector<SkippedSample> skipped_;  // in the set's order
};

}  // namespace edgewise
