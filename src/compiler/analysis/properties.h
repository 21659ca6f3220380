// The properties of a node that a target profile can set conditions on.
#pragma once

#include <span>

#include "compiler/analysis/layer.h"

namespace edgewise::analysis {

// Numbers, each of which must meet a condition, or else one word.
struct PropertyValue {
  Doubles numbers;
  std::string word;
};

struct Property {
  enum class Kind { kNumbers, kFlag, kWord };  // a flag is the word "yes" or "no"

  std::string_view name;
  Kind kind;
  // Empty if the property is unknown for this node.
  std::optional<PropertyValue> (*of)(const Layer& layer);
};

std::span<const Property> all_properties();

}  // namespace edgewise::analysis
