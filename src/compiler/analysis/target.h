// Checks a model against a target's profile.
#pragma once

#include "compiler/analysis/counts.h"
#include "compiler/analysis/profile.h"

namespace edgewise::analysis {

struct Verdict {
  ModelInfo::Support answer = ModelInfo::Support::kYes;
  std::string reason;  // or a caveat, for a supported node
};

struct MemoryCheck {
  MemoryLimit limit;
  Total needed;  // in bytes; an estimate
  ModelInfo::Support fits;
};

struct TargetCheck {
  std::string name, summary;
  std::vector<std::string> notes;
  // By node. Empty for a node that is constant-folded before the target sees the model.
  std::vector<std::optional<Verdict>> verdicts;
  int64_t taken = 0, refused = 0, unknown = 0;
  int64_t taken_macs = 0;
  std::vector<MemoryCheck> memory;
  // Whether the target supports every node, and the model fits every memory limit.
  ModelInfo::Support fits = ModelInfo::Support::kYes;
};

TargetCheck check_target(const ModelInfo& info, const Counts& counts, const TargetProfile& profile);

}  // namespace edgewise::analysis
