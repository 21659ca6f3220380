// Decides which variants are within their budgets, and which to recommend. Nothing here knows a task.
#pragma once

#include "workflow/results/results.h"

namespace edgewise {

// Compares each row with the float model and with its budgets, from what is measured so far. `on_host` holds
// each variant's evaluation on this machine's CPU, by VariantResult::variant_index.
void judge_variants(ModelResults& model, std::span<std::optional<Evaluation>> on_host);

}  // namespace edgewise
