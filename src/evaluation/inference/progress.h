#pragma once

#include <set>

#include "evaluation/inference/inference.h"

namespace edgewise {

// Which chunks each variant has finished. Thread-safe.
class InferenceProgress {
 public:
  InferenceProgress(const Chunks& chunks, size_t variants, Progress progress)
      : chunks_(chunks),
        progress_(std::move(progress)),
        variants_(variants, {std::vector<std::optional<Hash>>(chunks.count())}) {
    progress_("scoring", 0, chunks_.samples());
  }

  bool wants(size_t variant, int64_t chunk) const {
    const std::lock_guard lock(mutex_);
    return !variants_[variant].failure && !variants_[variant].parts[chunk];
  }

  // The chunks that any variant still needs.
  std::vector<int64_t> chunks_left() const {
    std::vector<int64_t> left;
    for (int64_t chunk = 0; chunk < chunks_.count(); ++chunk) {
      bool is_wanted = false;
      for (size_t variant = 0; variant < variants_.size(); ++variant) is_wanted |= wants(variant, chunk);
      if (is_wanted) left.push_back(chunk);
    }
    return left;
  }

  void record_done(size_t variant, int64_t chunk, const Hash& part, int64_t resumed_samples = 0) {
    const std::lock_guard lock(mutex_);
    VariantProgress& state = variants_[variant];
    state.parts[chunk] = part;
    state.resumed += resumed_samples;
    state.retries = 0;
    ++state.finished;
    int64_t finished = 0;
    for (const VariantProgress& other : variants_)
      finished += other.failure ? chunks_.count() : other.finished;
    const int64_t samples = chunks_.samples();
    progress_("scoring", std::min(finished * chunks_.length() / std::ssize(variants_), samples - 1), samples);
  }

  // Too many unreadable samples fail every variant.
  void record_skipped(int64_t chunk, const std::vector<SkippedSample>& skipped) {
    const std::lock_guard lock(mutex_);
    if (!read_.insert(chunk).second || skipped.empty()) return;
    skipped_.insert(std::ranges::lower_bound(skipped_, skipped[0].index, {}, &SkippedSample::index),
                    skipped.begin(), skipped.end());
    if (const Result<void> checked = chunks_.check_skipped(skipped_, std::ssize(read_)); !checked.ok())
      fail_unfinished(checked.error());
  }

  // A transient error fails the variant only if it keeps coming with no chunk finished in between.
  void record_failure(size_t variant, const Error& error) {
    constexpr int64_t kMaxTries = 3;
    const std::lock_guard lock(mutex_);
    VariantProgress& state = variants_[variant];
    if (!error.is_transient()) {
      state.failure = error;
    } else if (++state.retries == kMaxTries) {
      state.failure = error.within("after {} tries", kMaxTries).transient(false);
    }
  }

  void fail_unfinished(const Error& error) {
    const std::lock_guard lock(mutex_);
    for (VariantProgress& state : variants_) {
      if (!state.failure && state.finished < chunks_.count()) state.failure = error;
    }
  }

  InferenceResults close(const Journal& journal) {
    progress_("scoring", chunks_.samples(), chunks_.samples());
    InferenceResults results{.skipped = skipped_};
    for (VariantProgress& state : variants_) {
      Predictions predictions{&journal, {}, state.resumed};
      for (const std::optional<Hash>& part : state.parts) predictions.parts.push_back(part.value_or(Hash{}));
      results.variants.push_back(state.failure ? *state.failure : Result(std::move(predictions)));
    }
    return results;
  }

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
