#pragma once

#include <map>

#include "compiler/quant/activations.h"
#include "compiler/quant/operators.h"
#include "compiler/quant/recipes.h"
#include "compiler/quant/weights.h"

namespace edgewise {

// Post-training quantization of one model by one scheme. Calibration and weight quantization are done once,
// so that a self-check or a mixed-precision search can build many variants cheaply.
class Quantizer {
 public:
  // The options and their calibrator must outlive the quantizer.
  static Result<Quantizer> prepare(const Graph& model, const Scheme& scheme, const RecipeOptions& options);

  // The float graph after any equalization, and the operators in it that are to be quantized.
  const Graph& graph() const { return *graph_; }
  const std::vector<QuantizableOp>& ops() const { return ops_; }
  // What the scheme gives each of ops().
  const BitWidths& default_widths() const { return default_widths_; }

  void set_range_method(CalibrationMethod method);

  // Marks the operators that quantize their input by its range in each run.
  void set_dynamic(std::vector<bool> is_dynamic) { is_dynamic_ = std::move(is_dynamic); }
  // How many times less noise that would leave in the operator's input, or 0 where that is not known.
  double gain_of_dynamic(const QuantizableOp& op) const;

  // The QDQ variant, with a width for each of ops().
  Result<Variant> build(const BitWidths& widths);
  Result<Variant> build() { return build(default_widths_); }

  // The graph of build(), with `probes`, which are values of graph(), as further outputs.
  Result<Graph> build_probed(const BitWidths& widths, const ValueIds& probes);

  // For sensitivity analysis: as build_probed(), with only the quantization that goes away if ops() from
  // `first` to `end` are raised to `raised_width`.
  Result<Graph> isolate(const BitWidths& widths, size_t first, size_t end, BitWidth raised_width,
                        const ValueIds& probes);

  BitWidth fallback_width() const { return has_int16() ? BitWidth::k16 : BitWidth::k32; }

 private:
  class Assembler;

  struct Config {
    BitWidths widths;
    ActivationParams activations;
  };
  // One for each of ops(). Only layers use it.
  struct LayerState {
    const LayerStatistics* stats = nullptr;
    std::vector<float> input_factors;
    std::map<QuantType, QuantizedWeights> quantized;
  };

  Quantizer(const Scheme& scheme, const RecipeOptions& options) : scheme_(scheme), options_(&options) {}

  Result<void> calibrate(Graph baseline);
  void describe_with(const Statistics& statistics);
  Result<void> choose_ops(const Statistics* moments, const std::vector<std::vector<float>>& factors);
  Result<Config> configure(const BitWidths& widths);
  void quantize_layers(const Config& config);
  Result<Graph> assemble(const Config& config, const ValueIds& probes) const;

  // Nothing if the operator's weights are not quantized at this width.
  std::optional<WeightFormat> weight_format(const QuantizableOp& op, BitWidth width) const;
  bool has_int16() const {
    return options_->target->fallback == QuantType::kInt16 || scheme_.activations == QuantType::kInt16;
  }
  bool is_float(BitWidth width) const {
    return width == BitWidth::k32 || (width == BitWidth::k16 && !has_int16());
  }
  bool has_static_activations() const { return !scheme_.is_weights_only() && !scheme_.is_dynamic; }
  bool has_integer_bias(size_t op) const;

  Scheme scheme_;
  const RecipeOptions* options_;
  std::shared_ptr<const Graph> graph_;
  std::shared_ptr<const std::vector<Histogram>> histograms_;  // by value; null without calibration
  std::optional<ActivationCalibrator> activations_;
  ExcludedNodes excluded_;
  std::vector<float> batch_widths_;  // by value; see ChannelRanges
  std::vector<QuantizableOp> ops_;
  BitWidths default_widths_;
  std::vector<bool> is_dynamic_;
  std::vector<LayerState> states_;
  std::vector<std::string> notes_;
};

}  // namespace edgewise
