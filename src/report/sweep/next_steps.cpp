#include "report/sweep/next_steps.h"

#include "report/layout.h"

namespace edgewise {
namespace {

using Rows = std::vector<const VariantResult*>;

bool has_recipe(const DeviceResults& group, std::string_view recipe) {
  return std::ranges::count(group.rows, recipe, &VariantResult::recipe) > 0;
}

bool is_float_variant(const VariantResult* row) { return row->is_baseline() || row->recipe == "fp16"; }

bool is_inaccurate(const VariantResult* row) {
  return row->budgets.misses(BudgetKind::kAccuracy) || row->budgets.misses(BudgetKind::kValidation);
}

std::string step_for_accuracy(const DeviceResults& group) {
  if (!has_recipe(group, "int8") && !has_recipe(group, "auto"))
    return "add int8 to --recipes, which is the most accurate 8-bit recipe";
  if (!group.model.has_task())
    return "find the layers that lose the most with `edgewise validate --layers`, and name them in "
           "--keep-float";
  if (!has_recipe(group, "auto"))
    return "add auto to --recipes, which raises the precision of as few layers as the budget needs";
  return "allow a larger --max-drop or --max-size, calibrate on more samples with --calib-samples, or train "
         "the "
         "model for quantization";
}

std::string step_for_size(const DeviceResults& group, const Rows& accurate) {
  const VariantResult* smallest = std::ranges::min(accurate, {}, &VariantResult::artifact_bytes);
  const char* remedy = has_recipe(group, "auto") ? "allow more, or a larger --max-drop"
                       : group.model.has_task()
                           ? "add auto to --recipes, which aims at --max-size with 4-bit weights"
                           : "add w4a8 or int4-gptq to --recipes";
  return fmt::format("{}; the smallest accurate variant, {}, takes {}", remedy, group.label_of(*smallest),
                     format_bytes(*smallest->artifact_bytes()));
}

std::string step_for_latency(const DeviceResults& group, const Rows& accurate) {
  const VariantResult* fastest =
      std::ranges::min(accurate, {}, [](const VariantResult* row) { return row->speed->latency.median; });
  return fmt::format(
      "use more --threads, other --backends or a smaller --shape; the fastest accurate variant, {}, takes {} "
      "ms",
      group.label_of(*fastest), format_significant(fastest->speed->latency.median));
}

}  // namespace

Strings next_steps(const DeviceResults& group) {
  if (group.recommended && !is_float_variant(group.recommended)) return {};
  Rows accurate, quantized;
  for (const VariantResult& row : group.rows) {
    if (!row.is_ok() || row.has_emulated_format()) continue;
    if (!is_inaccurate(&row)) accurate.push_back(&row);
    if (!is_float_variant(&row)) quantized.push_back(&row);
  }
  const auto all_miss = [&](BudgetKind budget) {
    return !accurate.empty() && std::ranges::all_of(accurate, [&](const VariantResult* row) {
      return row->budgets.misses(budget);
    });
  };

  Strings steps;
  if (!quantized.empty() && std::ranges::all_of(quantized, is_inaccurate))
    steps.push_back("For a quantized variant that is accurate enough, " + step_for_accuracy(group));
  if (all_miss(BudgetKind::kSize)) steps.push_back("To meet --max-size, " + step_for_size(group, accurate));
  if (all_miss(BudgetKind::kLatency))
    steps.push_back("To meet --max-latency, " + step_for_latency(group, accurate));
  if (all_miss(BudgetKind::kMemory))
    steps.emplace_back("To meet --max-memory, use a smaller --shape or a smaller model");
  return steps;
}

}  // namespace edgewise
