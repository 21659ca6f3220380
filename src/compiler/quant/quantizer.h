#pragma once

#include "compiler/quant/equalize.h"
#include "compiler/quant/placement.h"
#include "compiler/quant/ranges.h"
#include "compiler/quant/recipes.h"
#include "compiler/quant/weights.h"

namespace edgewise {

// Post-training quantization of one model by one scheme. Calibration and weight quantization are done once,
// so a mixed-precision search can build many variants cheaply.
class Quantizer {
 public:
  // The options and their calibrator must outlive the quantizer.
  static Result<Quantizer> prepare(const Graph& model, const Scheme& scheme, const RecipeOptions& options);

  // The float graph after any equalization, and the layers in it that are to be quantized.
  const Graph& graph() const { return *graph_; }
  const std::vector<Layer>& layers() const { return layers_; }

  // The QDQ variant. `float_layers` are indices into layers() that stay in float.
  Result<Variant> build(std::span<const size_t> float_layers = {});
  // For sensitivity analysis: the graph with only the quantization that keeping this layer in float removes.
  Result<Graph> isolate(size_t layer);

 private:
  using ParamsByValue = std::vector<std::optional<QuantParams>>;  // by value
  struct Config {
    Placement placement;
    ParamsByValue params;
    std::vector<bool> is_quantized;  // by layer
  };
  // One for each of layers().
  struct LayerState {
    WeightFormat format;
    const LayerStatistics* stats = nullptr;
    std::vector<float> input_factors;
    std::optional<QuantizedWeights> quantized;
  };

  Quantizer(const Scheme& scheme, const RecipeOptions& options) : scheme_(scheme), options_(&options) {}

  Result<void> calibrate(Graph baseline);
  Result<void> choose_layers(const Statistics* moments, const std::vector<std::vector<float>>& factors);
  Result<Config> configure(std::span<const size_t> float_layers);
  Result<ParamsByValue> choose_params(Placement& placement);
  void quantize_layers(const Config& config);
  Result<Graph> assemble(const Config& config) const;
  ActivationFormat activation_format() const;
  bool has_integer_bias() const;

  Scheme scheme_;
  const RecipeOptions* options_;
  std::shared_ptr<const Graph> graph_;
  const Statistics* statistics_ = nullptr;
  ExcludedNodes excluded_;
  std::vector<Layer> layers_;
  std::vector<LayerState> states_;
  std::vector<std::optional<Range>> ranges_;  // by value; filled on demand
  std::vector<std::string> notes_;
};

}  // namespace edgewise
