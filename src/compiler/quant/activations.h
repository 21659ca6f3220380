// Gives a scale and a zero point to each activation that has a Q/DQ pair.
#pragma once

#include "compiler/quant/placement.h"
#include "compiler/quant/ranges.h"
#include "compiler/quant/recipes.h"

namespace edgewise {

struct ActivationParams {
  Placement placement;
  std::vector<std::optional<QuantParams>> params;  // by value
};

// Whether the node reads or writes a 16-bit tensor. Engines want one width throughout an operator, so its
// 8-bit tensors are then converted on the way in and out.
bool is_widened(const ActivationParams& activations, const Node& node);

// The error names the first node that produced a NaN or an infinity.
Result<void> check_finite(const Graph& graph, std::span<const Histogram> histograms, ValueId value);

// Each value's range is chosen once, however many placements use it.
class ActivationCalibrator {
 public:
  // The graph, its histograms and the options must outlive this.
  ActivationCalibrator(const Graph& graph, std::span<const Histogram> histograms, const Scheme& scheme,
                       const RecipeOptions& options);

  // The last two mark layers by their outputs: those whose activations have 16 bits in place of the scheme's,
  // and those that quantize their own input in each run.
  Result<ActivationParams> choose(const ExcludedNodes& excluded, const std::vector<bool>& wide_layers,
                                  const std::vector<bool>& dynamic_layers);

  // For one value, apart from any placement.
  Result<QuantParams> params_of(ValueId value, const ActivationFormat& format) const;

  ActivationFormat format(QuantType type) const;

  // How many times less noise the value would have if each run quantized it by its own range, of this width.
  double gain_of_dynamic(ValueId value, float batch_width) const;

 private:
  QdqPolicy policy() const;
  Range range_of(ValueId value, const ActivationFormat& format) const;
  std::vector<bool> find_wide_values(const Placement& placement, const std::vector<bool>& wide_layers) const;

  const Graph* graph_;
  std::span<const Histogram> histograms_;
  Scheme scheme_;
  const RecipeOptions* options_;
  std::vector<double> clipping_weights_;      // by value
  std::vector<std::optional<Range>> ranges_;  // by value; filled on demand
};

}  // namespace edgewise
