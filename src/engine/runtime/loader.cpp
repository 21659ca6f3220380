#include "engine/runtime/loader.h"

#include <xxhash.h>

#include <algorithm>

#include "base/environment.h"
#include "engine/plan/plan_file.h"
#include "engine/runtime/tuner.h"
#include "engine/runtime/weight_store.h"

namespace edgewise {
namespace {

// The thread count is in the key, because a tuning is valid only for the count that it was made with.
uint64_t tuning_key(const Plan& plan, const SessionOptions& options) {
  const std::string text = fmt::format("{:x} {} {} {} {}", plan.fingerprint, name_of(options.isa),
                                       options.threads, cpu_model(), EDGEWISE_VERSION);
  return XXH3_64bits(text.data(), text.size());
}

// Packed weights are valid only for the build that made them.
uint64_t cache_key(uint64_t tuning_key) {
  const std::string notes = build_notes();
  return XXH3_64bits_withSeed(notes.data(), notes.size(), tuning_key);
}

std::vector<int64_t> choices_among(const Tuning& tuning, uint64_t key) {
  const auto found = std::ranges::find(tuning, key, &Tuning::value_type::first);
  if (found == tuning.end()) return {};
  const std::span<const std::byte> bytes = found->second.bytes();
  const auto* first = reinterpret_cast<const int64_t*>(bytes.data());
  return {first, first + bytes.size() / sizeof *first};
}

}  // namespace

Result<Session> load_session(const FileBytes& plan_file, const SessionOptions& options,
                             const LoadOptions& load, LoadReport& report, const CacheLocation& cache,
                             const Heartbeat& heartbeat, SharedWeights* shared) {
  Plan plan = EW_TRY(parse_plan_description(plan_file));
  const uint64_t tuned = tuning_key(plan, options), key = cache_key(tuned);
  const std::vector<int64_t> shipped = choices_among(cache.shipped, tuned);

  const bool is_shared = shared && shared->contains(key);
  std::optional<runtime::CacheContents> cached;
  if (is_shared || load.use_cache)
    cached = is_shared ? shared->at(key) : runtime::read_cache_file(cache, key);
  if (cached && cached->choices.empty() && (load.tune || !shipped.empty())) cached.reset();
  const bool was_cached = cached.has_value();
  if (!was_cached) EW_TRY(check_plan_weights(plan_file));
  runtime::CacheContents contents = std::move(cached).value_or(runtime::CacheContents{shipped});
  if (load.tune && contents.choices.empty()) {
    widen_constants(plan);
    contents.choices = EW_TRY(runtime::tune(plan, options, heartbeat));
  }

  runtime::WeightStore store(std::move(contents.entries),
                             [&](const Tensor* only) { widen_constants(plan, only); });
  Session session = EW_TRY(Session::create(plan, options, contents.choices, store));
  if (was_cached && store.needed_the_weights()) EW_TRY(check_plan_weights(plan_file));
  contents.entries = store.entries();
  if (shared) shared->insert_or_assign(key, runtime::CacheContents(contents));

  report = {.is_tuned = !contents.choices.empty()};
  if (load.reports_tuning && report.is_tuned)
    report.tuning = {{tuned, runtime::entry_of(std::as_bytes(std::span(contents.choices)))}};
  if (was_cached && !store.has_new_entries()) {
    report.cache = is_shared ? CacheUse::kShared : CacheUse::kMapped;
  } else if (load.use_cache) {
    const Result<void> written = runtime::write_cache_file(cache, key, contents);
    report.cache = written.ok() ? CacheUse::kWritten : CacheUse::kUnavailable;
    if (!written.ok()) report.cache_problem = written.error().message();
  }
  return session;
}

}  // namespace edgewise
