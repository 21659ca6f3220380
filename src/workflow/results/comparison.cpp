#include "workflow/results/comparison.h"

#include "host/json.h"
#include "workflow/results/notes.h"

namespace edgewise {
namespace {

// A sweep with few rounds says little of their spread, so the spread of its runs stands in.
Estimate median_with_interval(const Speed& speed) {
  constexpr size_t kEnoughRounds = 6;
  if (speed.rounds.size() >= kEnoughRounds) return speed.median_interval();
  const double median = speed.latency.median, spread = std::max(speed.latency.p90 / median, 1.0);
  return {median, median / spread, median * spread};
}

// Newcombe's interval, for scores on independent samples.
Estimate unpaired_change(const Estimate& before, const Estimate& after) {
  const double gap = after.value - before.value;
  return {gap, gap - std::hypot(after.value - after.low, before.high - before.value),
          gap + std::hypot(after.high - after.value, before.value - before.low)};
}

// Where each sweep has only one model or device, the names do not matter: a model's next version is often
// called something else.
template <class Items, class Name>
const typename Items::value_type* counterpart_of(const typename Items::value_type& item, const Items& ours,
                                                 const Items& theirs, Name name) {
  if (ours.size() == 1 && theirs.size() == 1) return &theirs.front();
  const auto found = std::ranges::find(theirs, std::invoke(name, item), name);
  return found == theirs.end() ? nullptr : &*found;
}

// Visits each of `ours`, with the same model and device in `theirs`, or with null.
void for_each_device(const SweepResults& ours, const SweepResults& theirs,
                     const std::function<void(const DeviceResults&, const DeviceResults*)>& visit) {
  for (const ModelResults& model : ours.models) {
    const ModelResults* other = counterpart_of(model, ours.models, theirs.models, &ModelResults::name);
    const std::vector<DeviceResults> groups = model.by_device(),
                                     others = other ? other->by_device() : std::vector<DeviceResults>();
    for (const DeviceResults& group : groups)
      visit(group, counterpart_of(group, groups, others, &DeviceResults::device));
  }
}

const VariantResult* same_variant_in(const DeviceResults* group, const VariantResult& row) {
  if (!group) return nullptr;
  const auto found = std::ranges::find_if(group->rows, [&](const VariantResult& other) {
    return (other.recipe == row.recipe || (other.is_baseline() && row.is_baseline())) &&
           other.backend == row.backend;
  });
  return found == group->rows.end() ? nullptr : &*found;
}

TargetInfo target_of(const VariantResult& row) { return row.target.value_or(TargetInfo{}); }

std::string pre_and_postprocessing_of(const ModelResults& model) {
  if (!model.protocol) return "";
  const std::optional<Preprocess>& preprocess = model.protocol->preprocess;
  return (preprocess ? raw_json(fields_to_write(*preprocess)).text : "") +
         describe_json(model.protocol->decoder);
}

using ComparedValue = Comparison::Difference::Value;

ComparedValue status_of(const VariantResult& row) { return {std::string(name_of(row.status()))}; }
ComparedValue score_of(const Metric& metric) { return {metric.format(metric.value), metric.value}; }
ComparedValue median_of(const Speed& speed) {
  return {format_significant(speed.latency.median) + " ms", speed.latency.median};
}

// Throughout, `before` is of the old sweep, and `after` is its counterpart in the new.
class Comparer {
 public:
  explicit Comparer(const Tolerances& tolerances) : tolerances_(tolerances) {}

  Result<Comparison> run(const SweepResults& old_sweep, const SweepResults& new_sweep) {
    if (!old_sweep.is_complete) note("The old sweep did not finish");
    if (!new_sweep.is_complete) note("The new sweep did not finish");
    for_each_device(old_sweep, new_sweep, [&](const DeviceResults& before, const DeviceResults* after) {
      for (const VariantResult& row : before.rows) {
        const VariantResult* same = same_variant_in(after, row);
        model_ = same ? &after->model : &before.model;
        same ? compare_variant(before.model, row, *same) : add_missing(row, {"status", status_of(row)});
      }
      if (after) compare_recommendations(before, *after);
    });
    for_each_device(new_sweep, old_sweep, [&](const DeviceResults& after, const DeviceResults* before) {
      model_ = &after.model;
      for (const VariantResult& row : after.rows) {
        if (!same_variant_in(before, row)) add(row, {"status", {"missing"}, status_of(row)});
      }
    });
    if (found_.variants == 0)
      return invalid("the two sweeps have no finished variant in common")
          .hint("models, devices and recipes are matched by name");
    return std::move(found_);
  }

 private:
  template <class... Args>
  void note(fmt::format_string<Args...> format, Args&&... args) {
    const std::string text = fmt::vformat(format, fmt::make_format_args(args...));
    if (std::ranges::count(found_.notes, text) == 0) found_.notes.push_back(text);
  }

  Comparison::Difference& add(const VariantResult& row, Comparison::Difference difference) {
    std::tie(difference.model, difference.device, difference.backend, difference.recipe) =
        std::tie(model_->name, row.device, row.backend, row.recipe);
    return found_.differences.emplace_back(std::move(difference));
  }

  void add_missing(const VariantResult& row, Comparison::Difference difference) {
    difference.before.number.reset();
    difference.after = {"missing"};
    if (row.is_ok() && !tolerances_.allows_missing) difference.is_worse = true;
    add(row, std::move(difference));
  }

  void compare_variant(const ModelResults& old_model, const VariantResult& before,
                       const VariantResult& after) {
    found_.variants += before.status() != RowStatus::kPending || after.status() != RowStatus::kPending;
    if (before.status() != after.status()) {
      const auto is_worse = before.is_ok() || after.is_ok() ? std::optional(before.is_ok()) : std::nullopt;
      add(after, {"status", status_of(before), status_of(after), is_worse});
    } else if (after.is_ok()) {
      compare_scores(old_model, before, after);
      compare_costs(before, after);
      compare_validation_and_budgets(before, after);
    }
  }

  void compare_recommendations(const DeviceResults& old_group, const DeviceResults& new_group) {
    const VariantResult *before = old_group.recommended, *after = new_group.recommended;
    model_ = &new_group.model;
    if (before && !after) add(*before, {"recommended", {"yes"}, {"none is"}, true});
    if (after && !before) add(*after, {"recommended", {"none was"}, {"yes"}, false});
    if (!before || !after || before == same_variant_in(&old_group, *after)) return;
    note("For {} on {}, {} is recommended in place of {}", model_->name, after->device, after->recipe,
         before->recipe);
    if (before->speed && after->speed && target_of(*before).cpu == target_of(*after).cpu)
      compare_latency("shipped latency", *before, *after);
  }

  // Noise can tip a score, a latency or peak memory over its budget, so those are compared only by value.
  void compare_validation_and_budgets(const VariantResult& before, const VariantResult& after) {
    constexpr double kNoiseDb = 3;
    const std::optional<double> old_db = before.sqnr_db(), new_db = after.sqnr_db();
    if (old_db && new_db && !(before.score() && after.score()) &&
        std::abs(std::min(*new_db, kAsGoodAsExactDb) - std::min(*old_db, kAsGoodAsExactDb)) > kNoiseDb)
      add(after, {"SQNR", {format_sqnr(*old_db), old_db}, {format_sqnr(*new_db), new_db}, new_db < old_db})
          .change = fmt::format("{:+.1f} dB", *new_db - *old_db);
    for (const BudgetKind budget : {BudgetKind::kValidation, BudgetKind::kSize}) {
      if (before.budgets.misses(budget) != after.budgets.misses(budget) && after.budgets.within)
        add(after, {"budget", {budget_word(before)}, {budget_word(after)}, after.budgets.misses(budget)});
    }
  }

  void compare_scores(const ModelResults& old_model, const VariantResult& before,
                      const VariantResult& after) {
    if (!before.score()) return;
    const Metric& old_metric = *before.primary();
    if (!after.score())
      return add_missing(
          after, {.what = old_metric.key, .before = score_of(old_metric), .metric_name = old_metric.name});
    const Metric& metric = *after.primary();
    if (old_metric.key != metric.key)
      return note("{} is scored by {} now, so its accuracy was not compared", model_->name, metric.name);
    if (pre_and_postprocessing_of(old_model) != pre_and_postprocessing_of(*model_))
      note("The preprocessing or the decoder of {} has changed", model_->name);
    std::optional<Estimate> change =
        old_model.data_hash == model_->data_hash ? metric.change_from(old_metric) : std::nullopt;
    if (!change) {
      note("{} was scored on other samples, so only a large change can be told from noise", model_->name);
      change = unpaired_change(*before.score(), *after.score());
    }
    if (change->low > 0 || change->high < 0)
      add(after, {metric.key, score_of(old_metric), score_of(metric), metric.gain(*change).high < 0,
                  metric.format_change(*change), metric.name});
  }

  void compare_bytes(const char* what, const VariantResult& row, int64_t before, int64_t after,
                     double min_change) {
    const double change = static_cast<double>(after) - static_cast<double>(before);
    if (std::abs(change) <= min_change) return;
    add(row, {what, {format_bytes(before), before}, {format_bytes(after), after}, after > before}).change =
        fmt::format("{:+.1f}%", 100 * change / static_cast<double>(before));
  }

  // The two sweeps were not interleaved, so their intervals cannot show that the device was busy throughout
  // one of them. A busy device raises the median, but seldom the fastest run.
  void compare_latency(const char* what, const VariantResult& before, const VariantResult& after) {
    constexpr double kClockNoiseMs = 0.002;
    const Latency &old_ms = before.speed->latency, &new_ms = after.speed->latency;
    const double share = tolerances_.latency / 100, shift = new_ms.median - old_ms.median,
                 fastest_shift = new_ms.min - old_ms.min;
    const Estimate speedup =
        independent_ratio(median_with_interval(*before.speed), median_with_interval(*after.speed));
    if (!(is_faster(speedup) || is_slower(speedup)) ||
        std::abs(shift) <= std::max(old_ms.median * share, kClockNoiseMs) || shift * fastest_shift <= 0 ||
        std::abs(fastest_shift) <= old_ms.min * share / 2)
      return;
    const auto in_percent = [](double ratio) { return 100 * (1 / ratio - 1); };
    const std::string change = fmt::format("{:+.1f}% [{:+.1f}, {:+.1f}]", in_percent(speedup.value),
                                           in_percent(speedup.high), in_percent(speedup.low));
    add(after, {what, median_of(*before.speed), median_of(*after.speed), shift > 0, change}).speedup =
        speedup;
    if (before.compiled && after.compiled && !after.compiled->artifact.sha256.empty() &&
        before.compiled->artifact.sha256 == after.compiled->artifact.sha256)
      note(
          "Where a file is the same in both sweeps, a change of its latency comes from the device or its "
          "software");
  }

  void compare_costs(const VariantResult& before, const VariantResult& after) {
    constexpr double kPageNoiseBytes = 1e6;
    if (before.compiled && after.compiled)
      compare_bytes("size", after, *before.artifact_bytes(), *after.artifact_bytes(),
                    *before.artifact_bytes() * tolerances_.size / 100);
    if (before.speed && !after.speed) add_missing(after, {"latency", median_of(*before.speed)});
    const TargetInfo old_target = target_of(before), target = target_of(after);
    if (old_target.tool != target.tool)
      note("{} had {}, and has {} now", after.device, old_target.tool, target.tool);
    if (!before.speed || !after.speed) return;
    if (old_target.cpu != target.cpu)
      return note("{} has another CPU now, so its times and memory were not compared", after.device);
    if (old_target.threads != target.threads || old_target.isa != target.isa)
      note("The threads or the instruction set of {} have changed", after.device);
    compare_latency("latency", before, after);
    compare_bytes("memory", after, before.speed->peak_rss_bytes, after.speed->peak_rss_bytes,
                  std::max(before.speed->peak_rss_bytes * tolerances_.memory / 100, kPageNoiseBytes));
  }

  const Tolerances& tolerances_;
  const ModelResults* model_ = nullptr;  // being compared: the new sweep's, unless that lacks the variant
  Comparison found_;
};

}  // namespace

Result<Comparison> Comparison::of(const SweepResults& before, const SweepResults& after,
                                  const Tolerances& tolerances) {
  return Comparer(tolerances).run(before, after);
}

int64_t Comparison::regressions() const {
  return std::ranges::count_if(differences,
                               [](const Difference& difference) { return difference.is_worse == true; });
}

}  // namespace edgewise
