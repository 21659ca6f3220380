// A self-check runs a recipe's candidates on the calibration samples. By their output error it picks the
// range method, decides whether equalization helps, and raises the precision of the layers that would spoil
// the result.
#pragma once

#include "compiler/quant/quantizer.h"

namespace edgewise {

struct CheckedQuantizer {
  Quantizer quantizer;
  BitWidths widths;
  std::vector<std::string> notes;
};

// Without `may_raise`, the widths stay the scheme's.
Result<CheckedQuantizer> self_check(const Graph& model, const Scheme& scheme, const RecipeOptions& options,
                                    bool may_raise);

Result<Variant> make_checked_variant(const Graph& model, const Scheme& scheme, const RecipeOptions& options);

}  // namespace edgewise
