#include "report/sweep/comparison.h"

#include <algorithm>

#include "report/json_parts.h"
#include "report/sweep/wording.h"
#include "report/text_parts.h"

namespace edgewise {
namespace {

using Difference = Comparison::Difference;

// A sweep with few rounds says little of their spread, so the spread of its runs stands in.
Estimate median_with_interval(const saved::Row& row) {
  constexpr size_t kEnoughRounds = 6;
  if (row.round_medians.size() >= kEnoughRounds) return *row.latency_interval();
  const double median = row.latency->median, spread = std::max(row.latency->p90 / median, 1.0);
  return {median, median / spread, median * spread};
}

// Where each side has only one, their names do not matter: a model's next version is often called something
// else.
template <class Item>
const Item* counterpart_of(const Item& item, const std::vector<Item>& ours, const std::vector<Item>& theirs,
                           std::string Item::*name) {
  if (ours.size() == 1 && theirs.size() == 1) return theirs.data();
  const auto found = std::ranges::find(theirs, item.*name, name);
  return found == theirs.end() ? nullptr : &*found;
}

const saved::Row* same_variant_in(const saved::Group* group, const saved::Row& row) {
  if (!group) return nullptr;
  const auto found = std::ranges::find_if(group->rows, [&](const saved::Row& other) {
    return (other.recipe == row.recipe || (other.is_baseline() && row.is_baseline())) &&
           other.backend == row.backend;
  });
  return found == group->rows.end() ? nullptr : &*found;
}

class Comparer {
 public:
  explicit Comparer(const Tolerances& tolerances) : tolerances_(tolerances) {}

  Result<Comparison> run(const saved::Sweep& before, const saved::Sweep& after) {
    if (!before.is_complete) note("The old sweep did not finish");
    if (!after.is_complete) note("The new sweep did not finish");
    for_each_group(before, after, [&](const Side& old, const Side& now) { compare_groups(old, now); });
    for_each_group(after, before, [&](const Side& now, const Side& old) {
      for (const saved::Row& row : now.group->rows) {
        if (!same_variant_in(old.group, row))
          add(*now.model, row, {.what = "status", .before = "missing", .after = row.status});
      }
    });
    if (found_.variants == 0)
      return invalid("the two sweeps have no finished variant in common")
          .hint("models, devices and recipes are matched by name");
    return std::move(found_);
  }

 private:
  struct Side {
    const saved::Model* model;
    const saved::Group* group;
  };

  static void for_each_group(const saved::Sweep& ours, const saved::Sweep& theirs,
                             const std::function<void(const Side&, const Side&)>& visit) {
    for (const saved::Model& model : ours.models) {
      const saved::Model* other = counterpart_of(model, ours.models, theirs.models, &saved::Model::name);
      for (const saved::Group& group : model.groups)
        visit({&model, &group},
              {other,
               other ? counterpart_of(group, model.groups, other->groups, &saved::Group::device) : nullptr});
    }
  }

  void note(const std::string& text) {
    if (std::ranges::count(found_.notes, text) == 0) found_.notes.push_back(text);
  }

  void add(const saved::Model& model, const saved::Row& row, Difference difference) {
    std::tie(difference.model, difference.device, difference.backend, difference.recipe) =
        std::tie(model.name, row.device, row.backend, row.recipe);
    found_.differences.push_back(std::move(difference));
  }

  std::optional<bool> unless_allowed() const {
    return tolerances_.allows_missing ? std::nullopt : std::optional(true);
  }

  void compare_groups(const Side& old, const Side& now) {
    for (const saved::Row& was : old.group->rows) {
      const saved::Row* is = same_variant_in(now.group, was);
      if (!is) {
        add(*old.model, was,
            {.what = "status",
             .before = was.status,
             .after = "missing",
             .is_worse = was.status == "ok" ? unless_allowed() : std::nullopt});
        continue;
      }
      found_.variants += was.status != "pending" || is->status != "pending";
      if (was.status != is->status) {
        add(*now.model, *is,
            {.what = "status",
             .before = was.status,
             .after = is->status,
             .is_worse = was.status == "ok" || is->status == "ok" ? std::optional(was.status == "ok")
                                                                  : std::nullopt});
      } else if (is->status == "ok") {
        compare_scores(*old.model, was, *now.model, *is);
        compare_costs(*now.model, was, *is);
        compare_standing(*now.model, was, *is);
      }
    }
    const saved::Row *was = old.group->recommended(), *is = now.group ? now.group->recommended() : nullptr;
    if (now.group && (was == nullptr) != (is == nullptr))
      add(*now.model, is ? *is : *was,
          {.what = "recommended",
           .before = was ? "yes" : "none was",
           .after = is ? "yes" : "none is",
           .is_worse = !is});
    if (!was || !is || was == same_variant_in(old.group, *is)) return;
    note(fmt::format("For {} on {}, {} is recommended in place of {}", now.model->name, is->device,
                     is->recipe, was->recipe));
    if (was->latency && is->latency && was->cpu == is->cpu)
      compare_latency("shipped latency", *now.model, *was, *is);
  }

  // Noise can tip a score, a time or a peak over its budget, and those are compared by themselves.
  void compare_standing(const saved::Model& model, const saved::Row& was, const saved::Row& is) {
    constexpr double kNoiseDb = 3;
    if (was.sqnr_db && is.sqnr_db && !(was.score && is.score)) {
      const double before = std::min(*was.sqnr_db, kAsGoodAsExactDb),
                   after = std::min(*is.sqnr_db, kAsGoodAsExactDb);
      if (std::abs(after - before) > kNoiseDb)
        add(model, is,
            {.what = "SQNR",
             .before = saved::decibels(*was.sqnr_db),
             .after = saved::decibels(*is.sqnr_db),
             .change = fmt::format("{:+.1f} dB", *is.sqnr_db - *was.sqnr_db),
             .old_value = was.sqnr_db,
             .new_value = is.sqnr_db,
             .is_worse = after < before});
    }
    for (const char* budget : {"validation", "size"}) {
      const bool was_missed = std::ranges::count(was.budgets_missed, budget) > 0,
                 is_missed = std::ranges::count(is.budgets_missed, budget) > 0;
      if (was_missed != is_missed && is.within_budget)
        add(model, is,
            {.what = "budget", .before = standing_of(was), .after = standing_of(is), .is_worse = is_missed});
    }
  }

  void compare_scores(const saved::Model& old, const saved::Row& was, const saved::Model& now,
                      const saved::Row& is) {
    if (was.score && !is.score)
      add(now, is,
          {.what = old.figure,
           .before = percent(was.score->value),
           .after = "missing",
           .is_worse = unless_allowed()});
    if (!was.score || !is.score) return;
    if (old.figure != now.figure)
      return note(fmt::format("{} is scored by {} now, so its accuracy was not compared", now.name,
                              title_of(now.figure)));
    if (old.preprocess != now.preprocess || old.decoder != now.decoder)
      note(fmt::format("The preprocessing or the decoder of {} has changed", now.name));
    std::optional<Estimate> change =
        old.data_hash == now.data_hash ? is.figure.change_from(was.figure) : std::nullopt;
    if (!change) {
      // Newcombe's interval, for samples that are independent.
      note(fmt::format("{} was scored on other samples, so only a large change can be told from noise",
                       now.name));
      const Estimate &a = *was.score, &b = *is.score;
      const double gap = b.value - a.value;
      change = {gap, gap - std::hypot(b.value - b.low, a.high - a.value),
                gap + std::hypot(b.high - b.value, a.value - a.low)};
    }
    if (change->low > 0 || change->high < 0)
      add(now, is,
          {.what = now.figure,
           .before = percent(was.score->value),
           .after = percent(is.score->value),
           .change = points(*change),
           .old_value = was.score->value,
           .new_value = is.score->value,
           .is_worse = change->high < 0});
  }

  void compare_bytes(const saved::Model& model, const saved::Row& row, const char* what,
                     std::pair<int64_t, int64_t> values, double least_change) {
    const auto [before, after] = values;
    if (std::abs(after - before) <= least_change) return;
    add(model, row,
        {.what = what,
         .before = format_bytes(before),
         .after = format_bytes(after),
         .change = fmt::format("{:+.1f}%", 100.0 * (after - before) / before),
         .old_value = before,
         .new_value = after,
         .is_worse = after > before});
  }

  // The two sweeps were not interleaved, so their intervals cannot show a machine that was busy throughout
  // one. That raises the median, but seldom the fastest run.
  void compare_latency(const char* what, const saved::Model& model, const saved::Row& was,
                       const saved::Row& is) {
    constexpr double kClockNoiseMs = 0.002;
    const Latency &before = *was.latency, &after = *is.latency;
    const double share = tolerances_.latency / 100, shift = after.median - before.median,
                 fastest_shift = after.min - before.min;
    const Estimate speedup = independent_ratio(median_with_interval(was), median_with_interval(is));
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
    if (!is.artifact_sha256.empty() && was.artifact_sha256 == is.artifact_sha256)
      note(
          "Where a file is the same in both sweeps, a change of its latency comes from the device or its "
          "software");
  }

  void compare_costs(const saved::Model& model, const saved::Row& was, const saved::Row& is) {
    constexpr double kPageNoiseBytes = 1e6;
    if (was.artifact_bytes && is.artifact_bytes)
      compare_bytes(model, is, "size", {*was.artifact_bytes, *is.artifact_bytes},
                    *was.artifact_bytes * tolerances_.size / 100);

    if (was.latency && !is.latency)
      add(model, is,
          {.what = "latency",
           .before = format_figure(was.latency->median) + " ms",
           .after = "missing",
           .is_worse = unless_allowed()});
    if (was.tool != is.tool) note(fmt::format("{} had {}, and has {} now", is.device, was.tool, is.tool));
    if (!was.latency || !is.latency) return;
    if (was.cpu != is.cpu)
      return note(
          fmt::format("{} has another CPU now, so its times and memory were not compared", is.device));
    if (was.threads != is.threads || was.isa != is.isa)
      note(fmt::format("The threads or the instruction set of {} have changed", is.device));
    compare_latency("latency", model, was, is);
    if (was.memory_bytes && is.memory_bytes)
      compare_bytes(model, is, "memory", {*was.memory_bytes, *is.memory_bytes},
                    std::max(*was.memory_bytes * tolerances_.memory / 100, kPageNoiseBytes));
  }

  const Tolerances& tolerances_;
  Comparison found_;
};

const char* verdict_on(const Difference& difference) {
  return !difference.is_worse ? "changed" : *difference.is_worse ? "worse" : "better";
}

}  // namespace

Result<Comparison> Comparison::of(const saved::Sweep& before, const saved::Sweep& after,
                                  const Tolerances& tolerances) {
  return Comparer(tolerances).run(before, after);
}

int64_t Comparison::regressions() const {
  return std::ranges::count_if(differences,
                               [](const Difference& difference) { return difference.is_worse == true; });
}

std::string as_text(const Comparison& comparison) {
  std::string text;
  for (auto first = comparison.differences.begin(), end = first; first != comparison.differences.end();
       first = end) {
    Table table({{"recipe", kLeft}, {"what", kLeft}, {"old"}, {"new"}, {"change"}, {"", kLeft}});
    for (; end != comparison.differences.end() && std::tie(end->model, end->device, end->backend) ==
                                                      std::tie(first->model, first->device, first->backend);
         ++end)
      table.add({end->recipe, title_of(end->what), end->before, end->after, end->change, verdict_on(*end)});
    text += say("{} on {}, {} back end", first->model, first->device, first->backend) + table.text() + "\n";
  }
  const std::string compared = counted(comparison.variants, "variant");
  return text + paragraphs(comparison.notes) +
         (comparison.differences.empty() ? say("Nothing changed beyond noise in {}", compared)
          : comparison.regressions() == 0
              ? say("No regression in {}", compared)
              : say("{} in {}", counted(comparison.regressions(), "regression"), compared));
}

std::string as_json(const Comparison& comparison) {
  const auto difference_json = [](const Difference& d) {
    return Json{{"model_name", d.model},
                {"recipe", d.recipe},
                {"device", d.device},
                {"backend", d.backend},
                {"what", d.what},
                {"old", d.old_value ? Json(*d.old_value) : Json(d.before)},
                {"new", d.new_value ? Json(*d.new_value) : Json(d.after)},
                {"speedup", d.speedup ? estimate_json(*d.speedup) : Json()},
                {"verdict", verdict_on(d)}};
  };
  return json_document({{"variants", comparison.variants},
                        {"regressions", comparison.regressions()},
                        {"changes", json_list(comparison.differences, difference_json)},
                        {"notes", comparison.notes}});
}

}  // namespace edgewise
