// What an accelerator supports, as data. docs/inspect.md describes the file, and targets/ holds ours.
#pragma once

#include "compiler/analysis/layer.h"

namespace edgewise::analysis {

// Numbers, each of which must meet a condition, or else one word.
struct PropertyValue {
  Doubles numbers;
  std::string word;
};

// What a profile can set a condition on.
struct Property {
  enum class Kind { kNumbers, kFlag, kWord };  // a flag is the word "yes" or "no"

  std::string_view name;
  Kind kind;
  // Empty if the property is unknown for this node.
  std::optional<PropertyValue> (*of)(const Layer& layer);
};

std::span<const Property> all_properties();

struct Condition {
  const Property* property;
  // The value must be among these, or within the bounds if both lists are empty.
  Doubles numbers;
  std::vector<std::string> words;
  double min = -HUGE_VAL, max = HUGE_VAL;
};

// One form of an operator. Where all its conditions hold, the node gets this answer.
struct Case {
  std::vector<Condition> conditions;
  ModelInfo::Support answer = ModelInfo::Support::kYes;
  std::string note;
};

struct MemoryLimit {
  std::string name;
  int64_t bytes = 0;
  int64_t bits = 8;  // of each weight and activation on the device
  bool holds_activations = true;
};

struct TargetProfile {
  enum class Others { kNo, kUnknown, kEngine };

  std::string name, summary;
  std::vector<std::string> notes;
  std::vector<MemoryLimit> memory;
  std::map<std::string, std::vector<Case>, std::less<>> operators;  // the first case that holds decides
  Others others = Others::kNo;                                      // for the operators that are not listed
};

inline std::span<const std::string_view> names_of(TargetProfile::Others /*unused*/) {
  static constexpr std::string_view kNames[] = {"no", "unknown", "engine"};
  return kNames;
}

// Errors give the line.
Result<TargetProfile> parse_target_profile(const std::string& yaml);

struct BuiltInProfile {
  std::string_view name, yaml;
};

std::span<const BuiltInProfile> built_in_profiles();

}  // namespace edgewise::analysis
