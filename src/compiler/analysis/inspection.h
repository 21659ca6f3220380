#pragma once

#include "compiler/analysis/findings.h"
#include "compiler/analysis/target.h"

namespace edgewise {

// All that we can tell about a model without running it. It holds none of the weights' elements.
struct Inspection {
  std::string name;
  int64_t file_bytes = 0;  // with external data
  ModelInfo info;
  std::vector<size_t> layers;             // the nodes but Constant, which only holds a tensor
  std::vector<analysis::Weight> weights;  // only the parameters
  analysis::Counts counts;
  std::vector<analysis::Finding> findings;
  std::optional<analysis::TargetCheck> target;

  // Whether there is no finding, and the target, if any, is known to fit.
  bool is_clean() const { return findings.empty() && (!target || target->fits == ModelInfo::Support::kYes); }
};

// `target` may be null. `check_load` is slow, and is called only for a profile that defers to our engine.
Result<Inspection> inspect(const Model& model, const ImportOptions& options,
                           const analysis::TargetProfile* target, const analysis::LoadCheck& check_load);

}  // namespace edgewise
