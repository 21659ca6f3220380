// Decides which variants keep their budgets, and which to recommend. Nothing here knows a task.
#pragma once

#include "workflow/results/results.h"

namespace edgewise {

// Brings the conclusions in the record up to date with its measurements so far. `on_host` holds each
// variant's evaluation on this machine's CPU, by VariantResult::variant_index.
void judge_variants(ModelResults& model, std::span<std::optional<Evaluation>> on_host);

struct Winner {
  const VariantResult* variant = nullptr;  // null where there is none
  std::vector<const VariantResult*> tied;  // see Recommendation::Tie
};

// The fastest of one device's judged variants that is within every budget, or the smallest where none is
// timed. A tie goes to a confirmed variant, then to the better metric, and then to the smaller file. A
// variant with an emulated format never wins.
Winner best_of(std::span<const VariantResult> variants);

}  // namespace edgewise
