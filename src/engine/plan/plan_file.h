#pragma once

#include <span>
#include <vector>

#include "engine/plan/plan.h"

namespace edgewise {

// Whether these first bytes of a file are a plan's.
bool is_plan_file(std::span<const std::byte> bytes);

// The same plan always gives the same bytes.
std::vector<std::byte> serialize_plan(const Plan& plan);

// Checks the checksums and verifies the plan. Its constants are views of `file`. Errors do not name the file.
Result<Plan> parse_plan(const FileBytes& file);

// The parts of parse_plan(), for a load that may need none of the plan's weights. Constants that the file
// stores narrower than their type hold zeros until widen_constants() fills `only` that one, or all of them.
Result<Plan> parse_plan_description(const FileBytes& file);
Result<void> check_plan_weights(const FileBytes& file);
void widen_constants(Plan& plan, const Tensor* only = nullptr);

}  // namespace edgewise
