// Decides which variants keep their budgets, and which to recommend. Nothing here knows a task.
#pragma once

#include "workflow/results/results.h"

namespace edgewise {

// Brings the conclusions in the record up to date with its measurements so far. `on_host` holds each
// variant's evaluation on this machine's CPU, by VariantResult::variant_index.
void judge_variants(ModelResults& model, std::span<std::optional<Evaluation>> on_host);

}  // namespace edgewise
