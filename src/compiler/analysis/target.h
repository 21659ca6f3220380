// Checks a model against a target's profile.
#pragma once

#include "compiler/analysis/counts.h"
#include "compiler/analysis/profile.h"
#include "host/fields.h"

namespace edgewise::analysis {

struct Verdict {
  ModelInfo::Support answer = ModelInfo::Support::kYes;
  std::string reason;  // or a caveat, for a supported node

  static Verdict of_engine(const ModelInfo::Node& node) {
    return {node.support, node.reason ? node.reason->describe() : ""};
  }

  void fields(RecordVisitor& visit) {
    visit("supported", answer);
    visit("reason", reason, kNullIfEmpty);
  }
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

  void fields(RecordVisitor& visit) {
    visit("name", name);
    visit("fits", fits);
    visit("taken", taken);
    visit("refused", refused);
    visit("unknown", unknown);
    visit("taken_macs", taken_macs);
    visit.objects("memory", memory, [&](MemoryCheck& check) {
      visit("name", check.limit.name);
      visit("limit_bytes", check.limit.bytes);
      visit("estimated_bytes", check.needed.value);
      visit("fits", check.fits);
    });
    visit("notes", notes);
  }
};

// Compiles and loads a graph. The caller supplies this, since `emit` is a later module.
using LoadCheck = std::function<Result<void>(const Graph&)>;

// For a profile that defers to our engine, this also marks the nodes of `info` that fail `check_load`.
TargetCheck check_target(ModelInfo& info, const Counts& counts, const TargetProfile& profile,
                         const LoadCheck& check_load);

}  // namespace edgewise::analysis
