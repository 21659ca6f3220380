#include "evaluation/inference/progress.h"

namespace edgewise {

InferenceProgress::InferenceProgress(const Chunks& chunks, size_t variants, Progress progress)
    : chunks_(chunks),
      progress_(std::move(progress)),
      accounts_(variants, {std::vector<std::optional<Hash>>(chunks.count())}) {
  progress_("scoring", 0, chunks_.samples());
}

bool InferenceProgress::wants(size_t variant, int64_t chunk) const {
  const std::lock_guard lock(mutex_);
  return !accounts_[variant].failure && !accounts_[variant].parts[chunk];
}

std::vector<int64_t> InferenceProgress::chunks_left() const {
  std::vector<int64_t> left;
  for (int64_t chunk = 0; chunk < chunks_.count(); ++chunk) {
    bool is_wanted = false;
    for (size_t variant = 0; variant < accounts_.size(); ++variant) is_wanted |= wants(variant, chunk);
    if (is_wanted) left.push_back(chunk);
  }
  return left;
}

void InferenceProgress::enter(size_t variant, int64_t chunk, const Hash& part, int64_t resumed_samples) {
  const std::lock_guard lock(mutex_);
  Account& account = accounts_[variant];
  account.parts[chunk] = part;
  account.resumed += resumed_samples;
  account.strikes = 0;
  ++account.finished;
  int64_t finished = 0;
  for (const Account& other : accounts_) finished += other.failure ? chunks_.count() : other.finished;
  const int64_t samples = chunks_.samples();
  progress_("scoring", std::min(finished * chunks_.length() / std::ssize(accounts_), samples - 1), samples);
}

void InferenceProgress::enter_skipped(int64_t chunk, const std::vector<SkippedSample>& skipped) {
  const std::lock_guard lock(mutex_);
  if (!read_.insert(chunk).second || skipped.empty()) return;
  skipped_.insert(std::ranges::lower_bound(skipped_, skipped[0].index, {}, &SkippedSample::index),
                  skipped.begin(), skipped.end());
  if (const Result<void> checked = chunks_.check_skipped(skipped_, std::ssize(read_)); !checked.ok())
    fail_unfinished(checked.error());
}

void InferenceProgress::blame(size_t variant, const Error& error) {
  constexpr int64_t kMostStrikes = 3;
  const std::lock_guard lock(mutex_);
  Account& account = accounts_[variant];
  if (!error.is_transient()) {
    account.failure = error;
  } else if (++account.strikes == kMostStrikes) {
    account.failure = error.within("after {} tries", kMostStrikes).transient(false);
  }
}

void InferenceProgress::fail_unfinished(const Error& error) {
  const std::lock_guard lock(mutex_);
  for (Account& account : accounts_) {
    if (!account.failure && account.finished < chunks_.count()) account.failure = error;
  }
}

InferenceResults InferenceProgress::close(const Journal& journal) {
  progress_("scoring", chunks_.samples(), chunks_.samples());
  InferenceResults feeding{.skipped = skipped_};
  for (Account& account : accounts_) {
    Predictions fed{&journal, {}, account.resumed};
    for (const std::optional<Hash>& part : account.parts) fed.parts.push_back(part.value_or(Hash{}));
    feeding.variants.push_back(account.failure ? *account.failure : Result(std::move(fed)));
  }
  return feeding;
}

}  // namespace edgewise
