#include "compiler/analysis/target.h"

#include <algorithm>
#include <unordered_map>

namespace edgewise::analysis {
namespace {

using Support = ModelInfo::Support;

Support worse_of(Support a, Support b) { return a == Support::kYes || b == Support::kNo ? b : a; }

std::string requirement(const Condition& condition) {
  if (!condition.words.empty()) return fmt::format("{}", fmt::join(condition.words, " or "));
  if (!condition.numbers.empty()) return fmt::format("{:g}", fmt::join(condition.numbers, " or "));
  if (std::isinf(condition.min)) return fmt::format("at most {:g}", condition.max);
  if (std::isinf(condition.max)) return fmt::format("at least {:g}", condition.min);
  return fmt::format("{:g} to {:g}", condition.min, condition.max);
}

Verdict test_condition(const Condition& condition, const Layer& layer) {
  const std::string_view name = condition.property->name;
  const std::optional<PropertyValue> value = condition.property->of(layer);
  if (!value) return {Support::kUnknown, fmt::format("{} is not known", name)};
  const auto is_among = [](const auto& list, const auto& item) {
    return std::ranges::find(list, item) != list.end();
  };
  const auto refusal = [&](const std::string& found) {
    return Verdict{Support::kNo,
                   fmt::format("{} is {}, and must be {}", name, found, requirement(condition))};
  };
  if (!condition.words.empty() && !is_among(condition.words, value->word)) return refusal(value->word);
  for (const double number : value->numbers) {
    const bool holds = condition.numbers.empty() ? number >= condition.min && number <= condition.max
                                                 : is_among(condition.numbers, number);
    if (!holds) return refusal(fmt::format("{:g}", number));
  }
  return {};
}

// Where no case holds, the reason comes from the one that the node misses most narrowly.
Verdict test_cases(const std::vector<Case>& cases, const Layer& layer) {
  std::vector<std::string> nearest;
  for (const Case& form : cases) {
    std::vector<std::string> misses;
    std::optional<Verdict> doubt;
    for (const Condition& condition : form.conditions) {
      Verdict verdict = test_condition(condition, layer);
      if (verdict.answer == Support::kNo) misses.push_back(verdict.reason);
      if (verdict.answer == Support::kUnknown) doubt = verdict;
    }
    if (misses.empty() && doubt) return *doubt;
    if (misses.empty())
      return {form.answer, (form.answer == Support::kUnknown ? "unverified: " : "") + form.note};
    if (form.answer != Support::kNo && (nearest.empty() || misses.size() < nearest.size())) nearest = misses;
  }
  if (nearest.empty()) return {Support::kNo, "the profile lists no supported form of this operator"};
  return {Support::kNo, fmt::format("{}{}", cases.size() > 1 ? "in the nearest listed form, " : "",
                                    fmt::join(nearest, "; "))};
}

// The lowered operators of one node as a graph. Their non-constant operands become inputs.
Result<Graph> graph_of_node(const Graph& whole, const ModelInfo::Node& node) {
  Graph part = whole.successor();
  std::unordered_map<ValueId, ValueId> copies;
  for (size_t i = node.first_step; i < node.end_step; ++i) {
    const Node& step = whole.nodes()[i];
    ValueIds inputs;
    for (const ValueId input : step.inputs) {
      if (!copies.contains(input)) {
        const Tensor* constant = whole.constant(input);
        copies[input] = constant ? part.add_constant(*constant)
                                 : EW_TRY(part.add_input(std::to_string(input), whole.type(input)));
      }
      inputs.push_back(copies[input]);
    }
    const ValueIds outputs = EW_TRY(part.add_node(step.op, inputs, step.name));
    for (size_t j = 0; j < outputs.size(); ++j) copies[step.outputs[j]] = outputs[j];
  }
  // Only what no later step reads is an output, so that the rest may fuse and share memory as it would.
  std::unordered_map<ValueId, ValueId> results = copies;
  for (size_t i = node.first_step; i < node.end_step; ++i) {
    for (const ValueId input : whole.nodes()[i].inputs) results.erase(input);
  }
  for (size_t i = node.first_step; i < node.end_step; ++i) {
    for (const ValueId output : whole.nodes()[i].outputs) {
      if (results.contains(output)) part.add_output(std::to_string(output), results[output]);
    }
  }
  return part;
}

// Our engine may still refuse what the importer has lowered. Each node is tried as a graph of its own, so
// that one refusal hides no other.
void check_on_engine(ModelInfo& info, const LoadCheck& check_load) {
  for (ModelInfo::Node& node : info.nodes) {
    if (node.support != ModelInfo::Support::kYes || node.first_step == node.end_step) continue;
    const Result<Graph> graph = graph_of_node(info.lowered, node);
    const Result<void> outcome = graph.ok() ? check_load(*graph) : graph.error();
    if (outcome.ok()) continue;
    node.support = ModelInfo::Support::kNo;
    node.reason = outcome.error();
  }
}

std::optional<Verdict> check_node(const Layer& layer, const TargetProfile& profile) {
  const ModelInfo::Node& node = layer.node();
  const bool is_engine = profile.others == TargetProfile::Others::kEngine;
  // Vendors' compilers fold constants, but read a weight's Q/DQ nodes as they stand.
  if (node.is_static && !is_quantize(node) && !is_dequantize(node) && !(is_engine && node.reason))
    return std::nullopt;
  if (const auto row = profile.operators.find(node.op); row != profile.operators.end())
    return test_cases(row->second, layer);
  if (is_engine) return Verdict::of_engine(node);
  if (profile.others == TargetProfile::Others::kNo) return Verdict{Support::kNo, "not on the target's list"};
  return Verdict{Support::kUnknown, "the profile does not cover this operator"};
}

MemoryCheck check_memory(const Counts& counts, const MemoryLimit& limit) {
  Total needed = counts.parameters;
  if (limit.holds_activations) {
    needed.add(counts.peak_activation_elements.value);
    needed.is_partial |= counts.peak_activation_elements.is_partial;
  }
  needed.value = divide_up(needed.value * limit.bits, 8);
  return {limit, needed,
          needed.value > limit.bytes ? Support::kNo
          : needed.is_partial        ? Support::kUnknown
                                     : Support::kYes};
}

}  // namespace

TargetCheck check_target(ModelInfo& info, const Counts& counts, const TargetProfile& profile,
                         const LoadCheck& check_load) {
  if (profile.others == TargetProfile::Others::kEngine) check_on_engine(info, check_load);
  TargetCheck check{profile.name, profile.summary, profile.notes};
  for (const ModelInfo::Node& node : info.nodes) {
    const std::optional<Verdict>& verdict = check.verdicts.emplace_back(check_node({info, node}, profile));
    if (!verdict) continue;
    const bool is_supported = verdict->answer == Support::kYes;
    ++(is_supported ? check.taken : verdict->answer == Support::kNo ? check.refused : check.unknown);
    if (is_supported && !node.is_static)
      check.taken_macs = saturating_add(check.taken_macs, node.macs.value_or(0));
    check.fits = worse_of(check.fits, verdict->answer);
  }
  for (const MemoryLimit& limit : profile.memory) {
    check.memory.push_back(check_memory(counts, limit));
    check.fits = worse_of(check.fits, check.memory.back().fits);
  }
  return check;
}

}  // namespace edgewise::analysis
