// The things about a node that a target profile can set conditions on.
#pragma once

#include <span>

#include "compiler/analysis/layer.h"

namespace edgewise::analysis {

// Numbers, each of which must meet a condition, or else one word.
struct FactValue {
  Numbers numbers;
  std::string word;
};

struct Fact {
  enum class Kind { kNumbers, kFlag, kWord };  // a flag is the word "yes" or "no"

  std::string_view name;
  Kind kind;
  // Empty where the node does not show it.
  std::optional<FactValue> (*of)(const Layer& layer);
};

std::span<const Fact> all_facts();

}  // namespace edgewise::analysis
