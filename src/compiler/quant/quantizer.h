#pragma once

#include "compiler/quant/equalize.h"
#include "compiler/quant/placement.h"
#include "compiler/quant/ranges.h"
#include "compiler/quant/recipes.h"
#include "compiler/quant/weights.h"

namespace edgewise {

// Makes variants of one model by one scheme. The slow work is done once, so a search can ask for many.
class Quantizer {
 public:
  // The options, and their calibrator, must outlive it.
  static Result<Quantizer> prepare(const Graph& model, const Scheme& scheme, const RecipeOptions& options);

  // The float graph, after any equalization, and those of its layers that are to be quantized.
  const Graph& graph() const { return *graph_; }
  const std::vector<Layer>& layers() const { return layers_; }

  // With these of layers() left in float.
  Result<Variant> build(std::span<const size_t> raised = {});
  // The float graph, with only the rounding that raising this layer would spare.
  Result<Graph> isolate(size_t layer);

 private:
  using Grids = std::vector<std::optional<ActivationGrid>>;  // by value
  struct Blueprint {
    Placement placement;
    Grids grids;
    std::vector<bool> is_rounded;  // by layer
  };
  // What goes with each of layers().
  struct LayerState {
    WeightFormat format;
    const LayerStatistics* seen = nullptr;
    std::vector<float> input_gains;
    std::optional<RoundedWeights> rounded;
  };

  Quantizer(const Scheme& scheme, const RecipeOptions& options) : scheme_(scheme), options_(&options) {}

  Result<void> calibrate(Graph baseline);
  Result<void> choose_layers(const Statistics* moments, const std::vector<std::vector<float>>& gains);
  Result<Blueprint> draw(std::span<const size_t> raised);
  Result<Grids> grids_for(Placement& placement);
  void round_layers(const Blueprint& blueprint);
  Result<Graph> assemble(const Blueprint& blueprint) const;
  GridFormat grid_format() const;
  bool has_integer_bias() const;

  Scheme scheme_;
  const RecipeOptions* options_;
  std::shared_ptr<const Graph> graph_;
  const Statistics* statistics_ = nullptr;
  Exemptions exempt_;
  std::vector<Layer> layers_;
  std::vector<LayerState> states_;
  std::vector<std::optional<Range>> ranges_;  // by value, as far as they have been needed
  std::vector<std::string> notes_;
};

}  // namespace edgewise
