#include "cli/recipe_flags.h"

#include "base/cpu.h"
#include "base/text.h"
#include "cli/values.h"

namespace edgewise::cli {

void RecipeFlags::declare_inputs(Flags& flags, const std::string& calibration_help) {
  flags.text({"--calib", "PATH", calibration_help}, calibration);
  flags.integer(
      {"--calib-samples", "N",
       fmt::format("Calibrate on a seeded sample of at most N (default {})", kDefaultCalibrationSamples)},
      samples_, 1);
  flags.number({"--max-drop", "POINTS",
                fmt::format("The top-1 or AP that a variant may lose (default {})", Budget{}.max_drop)},
               max_drop_, 0, 100);
  flags.text({"--keep", "99%", "Or the share of the float model's that it must keep"}, keep_);
}

void RecipeFlags::declare_options(Flags& flags) {
  flags.group("Quantizing");
  flags.text({"--target", "ENGINE",
              "Lay the file out for " + join(quant_targets(), [](const QuantTarget& t) { return t.name; })},
             target_);
  flags.among(names_in(quant_targets(), &QuantTarget::name));
  flags.toggle("--per-tensor", "One scale for a layer's weights, not one for each channel",
               options_.per_tensor);
  flags.integer({"--block", "N", "Weights to a scale in int4 recipes: 16, 32, 64 or 128 (default)"}, block_,
                1);
  flags.number(
      {"--percentile", "P", fmt::format("Where int8-percentile cuts (default {})", options_.percentile)},
      options_.percentile, 50, 100);
  flags.comma_list(
      {"--keep-float", "A,B", "Nodes to leave in float32, by name or by a pattern such as '/head/*'"},
      options_.keep_float);
  flags.comma_list({"--keep-float-types", "A,B", "The same, by type: Gemm, DepthwiseConv, Add"},
                   options_.keep_float_types);
  flags.toggle("--external-data", "Put the weights in a file beside the model, as is done past 2 GiB",
               external_data);
}

Result<Budget> RecipeFlags::budget() const {
  if (keep_.empty()) return Budget{max_drop_.value_or(Budget{}.max_drop)};
  if (max_drop_) return invalid("--keep takes the place of --max-drop");
  const bool has_sign = keep_.ends_with('%');
  const double number =
      parse_number<double>(std::string_view(keep_).substr(0, keep_.size() - has_sign)).value_or(0);
  if (!(number > 0 && number <= 100))
    return invalid("--keep: '{}' is not a share", keep_).hint("write it as 99% or 0.99");
  return Budget{.kept_share = has_sign || number > 1 ? number / 100 : number};
}

Result<void> RecipeFlags::suit(const Recipe& recipe) const {
  const Scheme& scheme = recipe.scheme;
  const std::pair<const char*, bool> is_idle[] = {
      {"--block", block_ && !scheme.is_weights_only()},
      {"--per-tensor", options_.per_tensor && scheme.activations <= Numbers::kFloat16},
      {"--percentile",
       options_.percentile != RecipeOptions{}.percentile && scheme.ranges != RangeRule::kPercentile},
      {"--keep-float", scheme.weights == Numbers::kFloat32 &&
                           !(options_.keep_float.empty() && options_.keep_float_types.empty())}};
  for (const auto& [flag, idle] : is_idle) {
    if (idle) return invalid("{} has no meaning for recipe '{}'", flag, recipe.name).hint("leave it out");
  }
  return {};
}

Result<RecipeOptions> RecipeFlags::options() const {
  constexpr int64_t kShortestBlock = 16;
  RecipeOptions options = options_;
  if (has_target()) options.target = EW_TRY(find_quant_target(target_));
  options.block = block_.value_or(options.block);
  options.threads = available_cores();
  if (options.block < kShortestBlock || kLongestBlock % options.block != 0)
    return invalid("--block must be 16, 32, 64 or 128");
  return options;
}

}  // namespace edgewise::cli
