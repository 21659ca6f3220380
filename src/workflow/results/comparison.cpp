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

std::string pipeline_of(const ModelResults& model) {
  if (!model.method) return "";
  const std::optional<Preprocess>& preprocess = model.method->preprocess;
  return (preprocess ? raw_json(fields_to_write(*preprocess)).text : "") +
         describe_json(model.method->decoder);
}

// In its functions, `was` is a row of the old sweep, and `is` the same variant in the new.
class Comparer {
 public:
  explicit Comparer(const Tolerances& tolerances) : tolerances_(tolerances) {}

  Result<Comparison> run(const SweepResults& before, const SweepResults& after) {
    if (!before.is_complete) note("The old sweep did not finish");
    if (!after.is_complete) note("The new sweep did not finish");
    for_each_device(before, after, [&](const DeviceResults& old, const DeviceResults* now) {
      for (const VariantResult& was : old.rows) compare_variant(old, now, was);
      if (now) compare_recommendations(old, *now);
    });
    for_each_device(after, before, [&](const DeviceResults& now, const DeviceResults* old) {
      for (const VariantResult& row : now.rows) {
        if (!same_variant_in(old, row))
          add(now.model, row, {.what = "status", .before = "missing", .after = std::string(row.status())});
      }
    });
    if (found_.variants == 0)
      return invalid("the two sweeps have no finished variant in common")
          .hint("models, devices and recipes are matched by name");
    return std::move(found_);
  }

 private:
  void note(const std::string& text) {
    if (std::ranges::count(found_.notes, text) == 0) found_.notes.push_back(text);
  }

  void add(const ModelResults& model, const VariantResult& row, Comparison::Difference difference) {
    std::tie(difference.model, difference.device, difference.backend, difference.recipe) =
        std::tie(model.name, row.device, row.backend, row.recipe);
    found_.differences.push_back(std::move(difference));
  }

  void add_missing(const ModelResults& model, const VariantResult& row, Comparison::Difference difference) {
    difference.after = "missing";
    if (row.is_ok() && !tolerances_.allows_missing) difference.is_worse = true;
    add(model, row, std::move(difference));
  }

  void compare_variant(const DeviceResults& old, const DeviceResults* now, const VariantResult& was) {
    const VariantResult* is = same_variant_in(now, was);
    if (!is) return add_missing(old.model, was, {.what = "status", .before = std::string(was.status())});
    found_.variants += was.status() != "pending" || is->status() != "pending";
    if (was.status() != is->status()) {
      add(now->model, *is,
          {.what = "status",
           .before = std::string(was.status()),
           .after = std::string(is->status()),
           .is_worse = was.is_ok() || is->is_ok() ? std::optional(was.is_ok()) : std::nullopt});
    } else if (is->is_ok()) {
      compare_scores(old.model, was, now->model, *is);
      compare_costs(now->model, was, *is);
      compare_validation_and_budgets(now->model, was, *is);
    }
  }

  void compare_recommendations(const DeviceResults& old, const DeviceResults& now) {
    const VariantResult *was = old.recommended, *is = now.recommended;
    if ((was == nullptr) != (is == nullptr))
      add(now.model, is ? *is : *was,
          {.what = "recommended",
           .before = was ? "yes" : "none was",
           .after = is ? "yes" : "none is",
           .is_worse = !is});
    if (!was || !is || was == same_variant_in(&old, *is)) return;
    note(fmt::format("For {} on {}, {} is recommended in place of {}", now.model.name, is->device, is->recipe,
                     was->recipe));
    if (was->speed && is->speed && target_of(*was).cpu == target_of(*is).cpu)
      compare_latency("shipped latency", now.model, *was, *is);
  }

  // Noise can tip a score, a latency or peak memory over its budget, so those are compared only by value.
  void compare_validation_and_budgets(const ModelResults& model, const VariantResult& was,
                                      const VariantResult& is) {
    constexpr double kNoiseDb = 3;
    const std::optional<double> before = was.sqnr_db(), after = is.sqnr_db();
    if (before && after && !(was.score() && is.score()) &&
        std::abs(std::min(*after, kAsGoodAsExactDb) - std::min(*before, kAsGoodAsExactDb)) > kNoiseDb)
      add(model, is,
          {.what = "SQNR",
           .before = format_sqnr(*before),
           .after = format_sqnr(*after),
           .change = fmt::format("{:+.1f} dB", *after - *before),
           .old_value = before,
           .new_value = after,
           .is_worse = after < before});
    for (const char* budget : {"validation", "size"}) {
      if (was.budgets.misses(budget) != is.budgets.misses(budget) && is.budgets.within)
        add(model, is,
            {.what = "budget",
             .before = budget_word(was),
             .after = budget_word(is),
             .is_worse = is.budgets.misses(budget)});
    }
  }

  void compare_scores(const ModelResults& old, const VariantResult& was, const ModelResults& now,
                      const VariantResult& is) {
    if (!was.score()) return;
    const Metric& before = *was.primary();
    if (!is.score())
      return add_missing(
          now, is, {.what = before.key, .metric_name = before.name, .before = before.format(before.value)});
    const Metric& after = *is.primary();
    if (before.key != after.key)
      return note(
          fmt::format("{} is scored by {} now, so its accuracy was not compared", now.name, after.name));
    if (pipeline_of(old) != pipeline_of(now))
      note(fmt::format("The preprocessing or the decoder of {} has changed", now.name));
    std::optional<Estimate> change =
        old.data_hash == now.data_hash ? after.change_from(before) : std::nullopt;
    if (!change) {
      note(fmt::format("{} was scored on other samples, so only a large change can be told from noise",
                       now.name));
      change = unpaired_change(*was.score(), *is.score());
    }
    if (change->low > 0 || change->high < 0)
      add(now, is,
          {.what = after.key,
           .metric_name = after.name,
           .before = before.format(before.value),
           .after = after.format(after.value),
           .change = after.format_change(*change),
           .old_value = before.value,
           .new_value = after.value,
           .is_worse = after.gain(*change).high < 0});
  }

  void compare_bytes(const char* what, const ModelResults& model, const VariantResult& row,
                     std::pair<int64_t, int64_t> bytes, double min_change) {
    const auto before = static_cast<double>(bytes.first), after = static_cast<double>(bytes.second);
    if (std::abs(after - before) <= min_change) return;
    add(model, row,
        {.what = what,
         .before = format_bytes(bytes.first),
         .after = format_bytes(bytes.second),
         .change = fmt::format("{:+.1f}%", 100 * (after - before) / before),
         .old_value = before,
         .new_value = after,
         .is_worse = after > before});
  }

  // The two sweeps were not interleaved, so their intervals cannot show that the device was busy throughout
  // one of them. A busy device raises the median, but seldom the fastest run.
  void compare_latency(const char* what, const ModelResults& model, const VariantResult& was,
                       const VariantResult& is) {
    constexpr double kClockNoiseMs = 0.002;
    const Latency &before = was.speed->latency, &after = is.speed->latency;
    const double share = tolerances_.latency / 100, shift = after.median - before.median,
                 fastest_shift = after.min - before.min;
    const Estimate speedup =
        independent_ratio(median_with_interval(*was.speed), median_with_interval(*is.speed));
    if (!(is_faster(speedup) || is_slower(speedup)) ||
        std::abs(shift) <= std::max(before.median * share, kClockNoiseMs) || shift * fastest_shift <= 0 ||
        std::abs(fastest_shift) <= before.min * share / 2)
      return;
    const auto in_percent = [](double ratio) { return 100 * (1 / ratio - 1); };
    add(model, is,
        {.what = what,
         .before = format_figure(before.median) + " ms",
         .after = format_figure(after.median) + " ms",
         .change = fmt::format("{:+.1f}% [{:+.1f}, {:+.1f}]", in_percent(speedup.value),
                               in_percent(speedup.high), in_percent(speedup.low)),
         .old_value = before.median,
         .new_value = after.median,
         .is_worse = shift > 0,
         .speedup = speedup});
    if (was.compiled && is.compiled && !is.compiled->artifact.sha256.empty() &&
        was.compiled->artifact.sha256 == is.compiled->artifact.sha256)
      note(
          "Where a file is the same in both sweeps, a change of its latency comes from the device or its "
          "software");
  }

  void compare_costs(const ModelResults& model, const VariantResult& was, const VariantResult& is) {
    constexpr double kPageNoiseBytes = 1e6;
    if (was.compiled && is.compiled)
      compare_bytes("size", model, is, {*was.artifact_bytes(), *is.artifact_bytes()},
                    *was.artifact_bytes() * tolerances_.size / 100);
    if (was.speed && !is.speed)
      add_missing(model, is, {.what = "latency", .before = format_figure(was.speed->latency.median) + " ms"});
    const TargetInfo before = target_of(was), after = target_of(is);
    if (before.tool != after.tool)
      note(fmt::format("{} had {}, and has {} now", is.device, before.tool, after.tool));
    if (!was.speed || !is.speed) return;
    if (before.cpu != after.cpu)
      return note(
          fmt::format("{} has another CPU now, so its times and memory were not compared", is.device));
    if (before.threads != after.threads || before.isa != after.isa)
      note(fmt::format("The threads or the instruction set of {} have changed", is.device));
    compare_latency("latency", model, was, is);
    compare_bytes("memory", model, is, {was.speed->peak_rss_bytes, is.speed->peak_rss_bytes},
                  std::max(was.speed->peak_rss_bytes * tolerances_.memory / 100, kPageNoiseBytes));
  }

  const Tolerances& tolerances_;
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
