#include "report/sweep/wording.h"

#include <algorithm>

#include "base/text.h"

#include "report/text_parts.h"

namespace edgewise::saved {
namespace {

std::vector<std::string> figures_shown(const Model& model, Detail detail) {
  if (model.figure.empty()) return {};
  if (detail >= Detail::kNoSecondMetric || model.figure == "agreement") return {model.figure};
  return {model.figure, model.figure == "ap" ? "ap50" : "top5"};
}

Grid::Cell bytes_cell(const std::optional<int64_t>& bytes) {
  return bytes ? Grid::Cell{format_bytes(*bytes), *bytes} : Grid::Cell{};
}

Grid::Cell change_cell(const Row& row) {
  return row.change && (!row.is_baseline() || row.change->value != 0)
             ? Grid::Cell{points(*row.change), row.change->value}
         : row.change ? Grid::Cell{"", 0}
                      : Grid::Cell{};
}

Grid::Cell speedup_cell(const Row& row, Detail detail) {
  if (!row.speedup) return {};
  const bool is_bare = detail != Detail::kFull || row.speedup->low == row.speedup->high;
  return {is_bare ? fmt::format("{:.2f}", row.speedup->value) : ratio_text(*row.speedup), row.speedup->value};
}

Sentences doubts_about(const Model& model, const Group& group, const Row& row) {
  const auto is_open = [&](std::string_view budget) {
    return std::ranges::count(row.budgets_unconfirmed, budget) > 0;
  };
  const std::string remedy = row.samples_needed
                                 ? fmt::format("About {} samples would settle it", *row.samples_needed)
                                 : "More samples would narrow that, but it lies too near to say how many";
  Sentences doubts;
  if (row.is_validated_on_noise && is_open("validation")) {
    doubts.push_back("It was validated on noise alone. " + remedy + ": give real ones with --data");
  } else if (is_open("validation") && !is_open("accuracy")) {
    doubts.push_back("The samples are too few to show that it keeps the thresholds. " + remedy);
  } else if (is_open("accuracy") || !is_open("latency")) {
    doubts.push_back(fmt::format("The interval of its change in {} crosses the budget. {}",
                                 title_of(model.figure), remedy));
  }
  if (is_open("latency"))
    doubts.emplace_back(
        "The interval of its latency crosses the budget. A longer --duration would narrow it");
  Sentences confirmed;
  for (const Row& other : group.rows) {
    if (other.status == "ok" && other.within_budget == true && !other.is_unconfirmed &&
        other.emulated_format.empty())
      confirmed.push_back(group.label_of(other));
  }
  if (!confirmed.empty()) doubts.push_back("Confirmed already: " + few_of(confirmed));
  return doubts;
}

// Whether a variant that ties with the winner may yet be much faster.
bool is_ranking_open(const Group& group) {
  constexpr double kMuchFaster = 1.1;
  return std::ranges::any_of(group.rows,
                             [](const Row& row) { return row.tie && row.tie->high > kMuchFaster; });
}

std::string speed_words(const Group& group, const Row& best) {
  std::string words;
  const auto baseline =
      std::ranges::find_if(group.rows, [](const Row& row) { return row.is_baseline() && row.latency; });
  if (best.speedup && baseline != group.rows.end() && &*baseline != &best)
    words =
        fmt::format(", at {} times the speed of {}", ratio_text(*best.speedup), group.label_of(*baseline));
  Sentences tied;
  for (const Row& row : group.rows) {
    if (row.tie) tied.push_back(group.label_of(row));
  }
  if (tied.empty()) return words;
  return words +
         (is_ranking_open(group) ? ". The timings are too few or too noisy to tell it from "
                                 : ". It ties in speed with ") +
         few_of(tied) + ", and a tie goes to the more accurate and then the smaller";
}

Grid::Cell latency_cell(const Row& row) {
  if (!row.latency) return {row.status == "ok" || row.samples ? "not timed" : ""};
  return {fmt::format("{} ({})", format_figure(row.latency->median), format_figure(row.latency->p90)),
          row.latency->median};
}

}  // namespace

Sentences headings_of(const Model& model, const Group& group) {
  Sentences headings;
  const Path file = model.file;
  const std::string name = file.stem() == model.name ? file.filename().string() : model.name;
  for (const Row& row : group.rows) {
    const std::string heading = fmt::format("{} on {}", name, row.setup.empty() ? row.device : row.setup);
    if (std::ranges::count(headings, heading) == 0) headings.push_back(heading);
  }
  return headings;
}

std::string decibels(double sqnr) { return sqnr >= kExactDb ? "exact" : fmt::format("{:.1f}", sqnr); }

std::string standing_of(const Row& row) {
  constexpr std::pair<std::string_view, const char*> kMisses[] = {{"accuracy", "over"},
                                                                  {"validation", "invalid"},
                                                                  {"latency", "too slow"},
                                                                  {"memory", "over memory"},
                                                                  {"size", "too large"}};

  if (row.status != "ok") return row.status;
  if (!row.emulated_format.empty()) return "emulated";
  for (const auto& [budget, words] : kMisses) {
    if (std::ranges::count(row.budgets_missed, budget) > 0) return words;
  }
  if (row.is_unconfirmed) return "unconfirmed";
  if (row.is_baseline() && row.change.value_or(Estimate{}).value == 0) return "baseline";
  return !row.within_budget ? "not judged" : *row.within_budget ? "within" : "over";
}

Grid variant_grid(const Model& model, const Group& group, Detail detail) {
  const std::vector<std::string> figures = figures_shown(model, detail);
  const bool has_speedups =
      detail != Detail::kNoSpeedup &&
      std::ranges::any_of(group.rows, [](const Row& row) { return row.speedup.has_value(); });
  Grid grid{{{"recipe", kLeft}, {"size"}}};
  for (const std::string& key : figures) grid.columns.push_back({title_of(key)});
  grid.columns.insert(grid.columns.end(), {{model.has_metric ? "change [95%]" : "SQNR dB"}, {"ms (p90)"}});
  if (has_speedups) grid.columns.push_back({detail == Detail::kFull ? "speedup [95%]" : "speedup"});
  grid.columns.insert(grid.columns.end(), {{"memory"}, {"budget", kLeft}});
  for (const Row& row : group.rows) {
    std::vector<Grid::Cell>& cells =
        grid.rows.emplace_back(std::vector{Grid::Cell{group.label_of(row)}, bytes_cell(row.artifact_bytes)});
    for (const std::string& key : figures)
      cells.push_back({row.metrics.empty() ? "" : percent(row.metric(key).value_or(NAN)), row.metric(key)});
    const Grid::Cell sqnr{row.sqnr_db ? decibels(*row.sqnr_db) : "", row.sqnr_db};
    cells.insert(cells.end(), {model.has_metric ? change_cell(row) : sqnr, latency_cell(row)});
    if (has_speedups) cells.push_back(speedup_cell(row, detail));
    cells.insert(cells.end(), {bytes_cell(row.memory_bytes), {standing_of(row)}});
  }
  return grid;
}

Grid split_grid(const Group& group) {
  Grid grid{{{"recipe", kLeft}, {"from quantization"}, {"from the device and back end"}}};
  const auto cell = [](const Estimate& part) {
    return Grid::Cell{part.is_exactly_zero() ? "none" : points(part), part.value};
  };
  for (const Row& row : group.rows) {
    if (!row.is_like_host && row.from_quantization && row.from_device)
      grid.rows.push_back({{group.label_of(row)}, cell(*row.from_quantization), cell(*row.from_device)});
  }
  return grid;
}

Sentences remarks_of(const Group& group) {
  Sentences in_order, unresolved;
  std::map<std::string, Sentences> recipes;
  const auto add = [&](const Row& row, const std::string& remark) {
    if (!recipes.contains(remark)) in_order.push_back(remark);
    recipes[remark].push_back(group.label_of(row));
  };
  for (const Row& row : group.rows) {
    for (const std::string& remark : row.remarks) add(row, ": " + remark);
    if (!row.is_baseline() && row.change && !row.change->is_resolved())
      unresolved.push_back(group.label_of(row));
  }
  for (const Row& row : group.rows) {
    if (!row.reason.empty()) add(row, " failed: " + row.reason);
  }
  const auto all_or = [&](const Sentences& names) {
    return names.size() == group.rows.size() && names.size() > 4 ? "All" : join(names);
  };
  for (std::string& remark : in_order) remark.insert(0, all_or(recipes[remark]));
  constexpr size_t kMostNamed = 8;
  if (!unresolved.empty())
    in_order.push_back("The sample cannot resolve the gap between " + group.rows[0].recipe + " and " +
                       (unresolved.size() > kMostNamed ? fmt::format("{} of the others", unresolved.size())
                                                       : in_a_sentence(unresolved, "or")));
  return in_order;
}

std::string budgets_of(const Model& model, const Row& row) {
  const std::string figure = model.figure.empty() ? "accuracy" : title_of(model.figure);
  Sentences budgets = {!model.has_metric
                           ? "the thresholds of validation"
                           : fmt::format("{} {} drop of {:.3g} point{}",
                                         figure[0] == 'a' || figure[0] == 'A' ? "an" : "a", figure,
                                         model.max_drop_points, model.max_drop_points == 1 ? "" : "s")};
  if (row.max_latency_ms) budgets.push_back(fmt::format("{:g} ms", *row.max_latency_ms));
  if (row.max_memory_bytes) budgets.push_back(format_bytes(*row.max_memory_bytes) + " of memory");
  if (row.max_size_bytes) budgets.push_back("a size of " + format_bytes(*row.max_size_bytes));
  return in_a_sentence(budgets, "and");
}

Advice advice_on(const Model& model, const Group& group) {
  const Row *best = group.recommended(), &baseline = group.rows[0];
  if (model.has_remedy) return {nullptr, "Sweep again with those flags before you ship any of these"};
  if (model.falls_short)
    return {nullptr, "Nothing is recommended while the float model scores below what is expected"};
  if (model.is_at_chance && !best)
    return {nullptr, "Nothing is recommended while the float model scores no better than chance"};
  const bool is_open = std::ranges::any_of(
      group.rows, [](const Row& row) { return row.status == "ok" && !row.within_budget; });
  const bool is_any_invalid = model.has_metric && std::ranges::any_of(group.rows, [](const Row& row) {
                                return std::ranges::count(row.budgets_missed, "validation") > 0;
                              });
  if (!best)
    return {nullptr,
            "No variant is known to be within " + budgets_of(model, baseline) +
                (is_any_invalid ? ", with valid outputs" : "") +
                (is_open ? ", since not all of that was measured" : ""),
            is_open};
  return {best,
          fmt::format("{} within {}: {}{}",
                      !best->latency           ? "Smallest"
                      : is_ranking_open(group) ? "Best"
                                               : "Fastest",
                      budgets_of(model, *best), group.label_of(*best), speed_words(group, *best)),
          false, best->is_unconfirmed ? doubts_about(model, group, *best) : Sentences()};
}

std::vector<std::pair<std::string, std::string>> provenance_of(const Sweep& sweep, const Model& model) {
  std::vector<std::pair<std::string, std::string>> facts = {
      {"Model", model.file},
      {"Its SHA-256", model.sha256},
      {"Data", model.data},
      {"Hash of the samples and labels", model.data_hash},
      {"Preprocessing", model.preprocess},
      {"Decoder", model.decoder},
      {"Project", sweep.project},
      {"Started", sweep.started},
      {"edgewise", sweep.version},
      {"Jobs",
       join(sweep.jobs, [](const auto& entry) { return fmt::format("{} {}", entry.second, entry.first); })}};
  std::erase_if(facts, [](const auto& fact) { return fact.second.empty(); });
  return facts;
}

}  // namespace edgewise::saved
