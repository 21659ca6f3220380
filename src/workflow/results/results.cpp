#include "workflow/results/results.h"

#include <algorithm>
#include <set>

#include "evaluation/metrics/classification.h"
#include "targets/backends/backend.h"

namespace edgewise {
namespace {

// `auto` chose its layers by one half of the samples, so that half flatters it.
const Search* search_behind(const VariantResult& row) {
  const Search* search = row.quantized && row.quantized->search ? &*row.quantized->search : nullptr;
  return search && std::ranges::any_of(search->layers, &RankedLayer::is_float) ? search : nullptr;
}

bool is_accuracy_confirmed(const VariantResult& row) {
  const Search* search = search_behind(row);
  return row.verdict && row.verdict->is_confirmed() && (!search || search->verdict.is_confirmed());
}

// Outputs may be far from the float model's and still give right answers, but only labels can show that. They
// say nothing of another output, nor of float16 storage that the device did not use.
bool is_validation_missed(const VariantResult& row) {
  if (!row.validation || row.validation->passed()) return false;
  const auto is_beyond_the_score = [&](const OutputCheck& output) {
    return !output.misses.empty() &&
           (output.is_of_emulated_fp16 || std::ranges::count(row.unscored_outputs, output.port.name) > 0);
  };
  if (row.needs_validation || std::ranges::any_of(row.validation->outputs, is_beyond_the_score)) return true;
  if (row.verdict && !row.verdict->within_budget) return false;  // the score says it already
  return !is_accuracy_confirmed(row) || row.evaluation->headline().key == "agreement";
}

bool is_at_chance(const Evaluation& evaluation) {
  const std::vector<int32_t>&labels = evaluation.labels.labels, &answers = evaluation.answers;
  if (evaluation.is_near_chance || labels.empty()) return evaluation.is_near_chance;
  // One answer for every sample scores well where one class is common.
  std::set<int32_t> given(answers.begin(), answers.end());
  given.erase(kUnscored);
  const bool is_constant = given.size() == 1 && std::ranges::min(labels) != std::ranges::max(labels);
  return is_constant || 2 * std::ranges::count(answers, kNoAnswer) > evaluation.samples ||
         evaluation.headline().value <= 1.0 / static_cast<double>(evaluation.labels.names.size());
}

// Above this, a variant's outputs are as good as the float model's for any purpose.
constexpr double kAmpleSqnrDb = 50;

// Greater is better.
auto preference_for(const VariantResult& row) {
  double sqnr_db = kAmpleSqnrDb;
  if (row.validation) {
    for (const OutputCheck& output : row.validation->outputs)
      sqnr_db = std::min(sqnr_db, output.channels.sqnr_db);
  }
  return std::tuple(row.is_confirmed(), row.verdict ? row.verdict->change.value : sqnr_db,
                    -row.shipped_bytes(), sqnr_db);
}

}  // namespace

int64_t VariantResult::model_bytes() const {
  return quantized ? quantized->model.bytes + quantized->weights.value_or(KeptFile{}).bytes : 0;
}

std::vector<std::string_view> VariantResult::budgets_missed() const {
  std::vector<std::string_view> missed;
  if (verdict && !verdict->within_budget) missed.emplace_back("accuracy");
  if (is_validation_missed(*this)) missed.emplace_back("validation");
  if (speed && limits.latency_ms && speed->latency.median > *limits.latency_ms)
    missed.emplace_back("latency");
  if (speed && limits.memory_bytes && speed->peak_rss_bytes > *limits.memory_bytes)
    missed.emplace_back("memory");
  if (limits.size_bytes && shipped_bytes() > *limits.size_bytes) missed.emplace_back("size");
  return missed;
}

std::optional<bool> VariantResult::within_budget() const {
  if (!budgets_missed().empty()) return false;
  const bool needs_speed = limits.latency_ms || limits.memory_bytes;
  if ((needs_score && !verdict) || (needs_validation && !validation) || (needs_speed && !speed) ||
      (limits.size_bytes && !compiled))
    return std::nullopt;
  return true;
}

std::vector<std::string_view> VariantResult::budgets_unconfirmed() const {
  std::vector<std::string_view> open;
  if (within_budget() != true) return open;
  if (needs_score && !is_accuracy_confirmed(*this)) open.emplace_back("accuracy");
  // The float model on our own engine has lost nothing that samples could show.
  const bool is_lossless = making == 0 && backend == reference_backend().name;
  if (needs_validation && !is_lossless && !validation->is_confirmed()) open.emplace_back("validation");
  if (limits.latency_ms && speed->median_interval().high > *limits.latency_ms) open.emplace_back("latency");
  return open;
}

std::optional<int64_t> VariantResult::samples_needed() const {
  std::vector<std::optional<int64_t>> needs;
  for (const std::string_view budget : budgets_unconfirmed()) {
    if (budget == "validation") needs.push_back(validation->samples_needed());
    if (budget != "accuracy") continue;
    if (!verdict->is_confirmed()) needs.push_back(verdict->samples_needed);
    if (const Search* search = search_behind(*this); search && !search->verdict.is_confirmed())
      needs.push_back(search->verdict.samples_needed ? std::optional(2 * *search->verdict.samples_needed)
                                                     : std::nullopt);
  }
  const bool is_known = !needs.empty() && std::ranges::count(needs, std::optional<int64_t>()) == 0;
  return is_known ? std::ranges::max(needs) : std::nullopt;
}

void ModelResults::judge(std::span<std::optional<Evaluation>> on_host) {
  if (!on_host[0]) return;
  for (std::optional<Evaluation>& evaluation : on_host) {
    if (evaluation) evaluation->score_against(*on_host[0]);
  }
  max_drop_points = budget.points_from(on_host[0]->headline().value);
  is_baseline_at_chance = is_at_chance(*on_host[0]);
  for (VariantResult& variant : variants) {
    if (!variant.evaluation || variant.split) continue;
    variant.evaluation->score_against(*on_host[0]);
    variant.changes = changes_between(*on_host[0], *variant.evaluation);
    if (variant.changes.empty()) continue;
    const size_t recipe = variant.making;
    variant.verdict = Verdict::between(*on_host[0], *variant.evaluation, max_drop_points);
    // Another CPU rounds floats its own way. That is no reason to doubt the float model itself.
    if (recipe == 0 && variant.verdict->change.value == 0) variant.verdict->unconfirmed = false;
    if (!on_host[recipe]) continue;
    variant.split = {changes_between(*on_host[0], *on_host[recipe]).at(0).estimate,
                     changes_between(*on_host[recipe], *variant.evaluation).at(0).estimate};
  }
}

std::vector<std::span<const VariantResult>> ModelResults::by_device() const {
  std::vector<std::span<const VariantResult>> groups;
  for (auto first = variants.begin(); first != variants.end();) {
    const auto end = std::find_if(first, variants.end(),
                                  [&](const VariantResult& v) { return v.device != first->device; });
    groups.emplace_back(std::exchange(first, end), end);
  }
  return groups;
}

// A user who expects a score that low knows better.
bool ModelResults::is_baseline_sound() const {
  return !checkup.falls_short && !(checkup.diagnosis && checkup.diagnosis->remedy) &&
         (!is_baseline_at_chance || checkup.expected);
}

Recommendation ModelResults::recommended() const {
  const auto cost = [](const VariantResult& row) {
    return std::pair(!row.speed,
                     row.speed ? row.speed->latency.median : static_cast<double>(row.shipped_bytes()));
  };
  Recommendation best;
  for (const std::span<const VariantResult> rows : by_device()) {
    const Recommendation own = recommended(rows);
    if (own.variant && (!best.variant || cost(*own.variant) < cost(*best.variant))) best = own;
  }
  return best;
}

bool SweepResults::complete() const { return std::ranges::none_of(jobs, &Job::is_pending); }

Recommendation best_of(std::span<const VariantResult> variants) {
  std::vector<const VariantResult*> eligible, timed;
  std::vector<const Speed*> speeds;
  for (const VariantResult& row : variants) {
    if (row.status() != "ok" || row.within_budget() != true || row.is_imitated()) continue;
    eligible.push_back(&row);
    if (!row.speed) continue;
    timed.push_back(&row);
    speeds.push_back(&*row.speed);
  }
  if (eligible.empty()) return {};
  if (timed.empty())
    return {std::ranges::max(eligible, {}, [](const VariantResult* row) {
      return std::pair(-row->shipped_bytes(), preference_for(*row));
    })};

  Recommendation best;
  for (const size_t index : tied_for_fastest(speeds)) best.tied.push_back(timed[index]);
  best.variant =
      std::ranges::max(best.tied, {}, [](const VariantResult* row) { return preference_for(*row); });
  std::erase(best.tied, best.variant);
  return best;
}

}  // namespace edgewise
