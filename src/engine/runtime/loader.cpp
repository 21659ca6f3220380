#include "engine/runtime/loader.h"

#include <xxhash.h>

#include <algorithm>

#include "base/environment.h"
#include "engine/plan/plan_file.h"
#include "engine/runtime/tuner.h"
#include "engine/runtime/weight_store.h"

namespace edgewise {
namespace {

// Threads count, because a tuning holds only for the number that it was made with.
uint64_t tuning_key(const Plan& plan, const SessionOptions& options) {
  const std::string text = fmt::format("{:x} {} {} {} {}", plan.fingerprint, name_of(options.isa),
                                       options.threads, cpu_model(), EDGEWISE_VERSION);
  return XXH3_64bits(text.data(), text.size());
}

// Packed weights hold only for the very build that made them.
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
                             const LoadOptions& load, LoadReport& report, const CachePlace& cache,
                             const Heartbeat& heartbeat, SharedWeights* shared) {
  const Plan plan = EW_TRY(parse_plan_description(plan_file));
  const uint64_t tuned = tuning_key(plan, options), key = cache_key(tuned);
  const std::vector<int64_t> shipped = choices_among(cache.shipped, tuned);

  const bool is_shared = shared && shared->contains(key);
  std::optional<runtime::Settled> earlier;
  if (is_shared || load.use_cache)
    earlier = is_shared ? shared->at(key) : runtime::read_cache_file(cache, key);
  if (earlier && earlier->choices.empty() && (load.tune || !shipped.empty())) earlier.reset();
  const bool was_settled = earlier.has_value();
  if (!was_settled) EW_TRY(check_plan_weights(plan_file));
  runtime::Settled settled = std::move(earlier).value_or(runtime::Settled{shipped});
  if (load.tune && settled.choices.empty()) settled.choices = EW_TRY(runtime::tune(plan, options, heartbeat));

  runtime::WeightStore store(std::move(settled.entries));
  Session session = EW_TRY(Session::create(plan, options, settled.choices, store));
  if (was_settled && store.needed_the_weights()) EW_TRY(check_plan_weights(plan_file));
  settled.entries = store.entries();
  if (shared) shared->insert_or_assign(key, runtime::Settled(settled));

  report = {.is_tuned = !settled.choices.empty()};
  if (load.reports_tuning && report.is_tuned)
    report.tuning = {{tuned, runtime::entry_of(std::as_bytes(std::span(settled.choices)))}};
  if (was_settled && !store.has_news()) {
    report.cache = is_shared ? CacheUse::kShared : CacheUse::kMapped;
  } else if (load.use_cache) {
    const Result<void> written = runtime::write_cache_file(cache, key, settled);
    report.cache = written.ok() ? CacheUse::kWritten : CacheUse::kUnavailable;
    if (!written.ok()) report.cache_problem = written.error().message();
  }
  return session;
}

}  // namespace edgewise
