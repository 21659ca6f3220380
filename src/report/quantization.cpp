#include <algorithm>

#include "base/text.h"
#include "report/json.h"
#include "report/json_parts.h"
#include "report/text.h"
#include "report/text_parts.h"

namespace edgewise {
namespace {

double decibels_below(double share) { return -10 * std::log10(std::max(share, 1e-30)); }

std::vector<std::string> quantize_warnings(const QuantizeResults& results) {
  if (!results.validation || results.validation->passed()) return {};
  return {
      fmt::format("it fails validation: {}. `validate --layers` says where, and --keep-float or --recipe "
                  "auto may mend it",
                  failure_text(*results.validation))};
}

// Of the worst output, on real samples.
std::optional<double> sqnr_on_samples(const QuantizeResults& results) {
  if (!results.validation || results.validation->is_on_noise) return std::nullopt;
  double least = kExactDb;
  for (const OutputCheck& output : results.validation->outputs)
    least = std::fmin(least, output.similarity.not_finite() > 0 ? -kExactDb : output.similarity.sqnr_db());
  return std::max(least, -kExactDb);
}

}  // namespace

Json coverage_json(const std::optional<Coverage>& coverage) {
  if (!coverage) return nullptr;
  Json by_type = Json::object();
  for (const auto& [numbers, share] : coverage->weights) by_type[std::string(name_of(numbers))] = share;
  return {{"weights", coverage->quantized_weights},
          {"macs", coverage->quantized_macs},
          {"integer_macs", coverage->integer_macs},
          {"weights_by_type", by_type}};
}

Json search_json(const Search& search) {
  const auto layer_json = [](const RankedLayer& layer) {
    return Json{{"name", layer.name},
                {"sqnr_db", decibels_below(layer.noise)},
                {"cost", layer.cost},
                {"macs", layer.mac_share},
                {"raised", layer.is_float}};
  };
  return {{"figure", search.key},
          {"max_drop", search.max_drop_points},
          {"searched", search.searched},
          {"held_out", search.held_out},
          {"calibrated", search.calibrated},
          {"confirmations", search.confirmations},
          {"change", change_json(search.verdict.change)},
          {"within_budget", search.verdict.within_budget},
          {"unconfirmed", search.verdict.unconfirmed},
          {"layers", json_list(search.layers, layer_json)}};
}

std::string coverage_text(const Coverage& coverage) {
  // "100.0%" is kept for all.
  const auto share = [](double part) {
    return fmt::format("{:.1f}%", part < 1 - 1e-9 ? std::min(100 * part, 99.9) : 100);
  };
  const auto share_text = [&](const auto& entry) {
    return fmt::format("{} {}", share(entry.second), name_of(entry.first));
  };
  return fmt::format("weights are {}; {} of MACs are quantized, and {} are integers",
                     join(coverage.weights, share_text), share(coverage.quantized_macs),
                     share(coverage.integer_macs));
}

std::vector<std::string> search_remarks(const Search& search) {
  std::vector<std::string> raised;
  for (const RankedLayer& layer : search.layers) {
    if (layer.is_float) raised.push_back(layer.name);
  }
  const Verdict& verdict = search.verdict;
  const std::string tries = search.confirmations > 1 ? fmt::format(", at try {}", search.confirmations) : "";
  std::vector<std::string> remarks = {
      fmt::format("it searched on {}, and kept {} in float{}{}", counted(search.searched, "sample"),
                  counted(std::ssize(raised), "layer"), raised.empty() ? "" : ": ", some_of(raised)),
      fmt::format("on {} others{}, {} changes by {} points, which is {} the budget of {:.3g}",
                  search.held_out, tries, title_of(search.key), points(verdict.change),
                  verdict.within_budget ? "within" : "over", search.max_drop_points)};
  if (verdict.unconfirmed)
    remarks.emplace_back("the sample is too small to decide: its interval crosses the budget");
  return remarks;
}

std::string as_json(const QuantizeResults& results) {
  Json json{{"model", results.model.string()},
            {"recipe", text_or_null(results.recipe)},
            {"target", results.target},
            {"output", text_or_null(results.output)},
            {"size_bytes", results.bytes},
            {"quantized", coverage_json(results.coverage)},
            {"sqnr_db", number_or_null(sqnr_on_samples(results))},
            {"validation", results.validation ? validation_json(*results.validation) : Json()},
            {"notes", results.notes},
            {"warnings", quantize_warnings(results)},
            {"preprocess", results.calibration ? preprocess_json(results.calibration->preprocess) : Json()},
            {"calibration", calibration_json(results.calibration)},
            {"saved_calibration", text_or_null(results.saved_calibration)}};
  if (results.search) json["search"] = search_json(*results.search);
  return json_document(std::move(json));
}

std::string as_text(const QuantizeResults& results) {
  std::string text = paragraphs(calibration_remarks(results.calibration));
  if (!results.saved_calibration.empty()) text += say("Wrote {}", results.saved_calibration.string());
  if (results.output.empty()) return text;
  if (results.search) text += each_after(results.recipe, search_remarks(*results.search));
  if (results.coverage && results.coverage->quantized_weights > 0)
    text += say("Its {}", coverage_text(*results.coverage));
  if (const std::optional<double> sqnr = sqnr_on_samples(results))
    text += say("Its outputs have an SQNR of {:.1f} dB on {} of the calibration samples", *sqnr,
                results.validation->samples);
  return text + each_after("Note", results.notes) + each_after("Warning", quantize_warnings(results)) +
         say("Wrote {} ({}, {})", results.output.string(), results.recipe, format_bytes(results.bytes));
}

std::string as_json(const RecipeList& list) {
  const auto recipe_json = [](const Recipe& recipe) {
    return Json{{"name", recipe.name},
                {"summary", recipe.summary},
                {"needs_calibration", recipe.needs_calibration()},
                {"default", recipe.is_default}};
  };
  return json_document({{"recipes", json_list(list.recipes, recipe_json)}});
}

std::string as_text(const RecipeList& list) {
  Table table({{"recipe", kLeft}, {"what it makes", kLeft}, {"--calib", kLeft}});
  for (const Recipe& recipe : list.recipes)
    table.add({std::string(recipe.name), std::string(recipe.summary),
               recipe.needs_calibration()  ? "needed"
               : recipe.uses_calibration() ? "optional"
                                           : ""});
  return table.text();
}

}  // namespace edgewise
