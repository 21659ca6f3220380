#include "compiler/formats/onnx/inputs.h"

#include <algorithm>
#include <set>

#include "base/spelling.h"
#include "base/text.h"

namespace edgewise::formats {
namespace {

constexpr size_t kMaxSuggestions = 5, kLongestComparedName = 256;

// Misspellings come first, and then the names that `given` is a part of.
std::vector<std::string_view> near_names(std::string_view given, const std::set<std::string_view>& names) {
  if (given.empty() || given.size() > kLongestComparedName) return {};
  const std::string wanted = lower_case(given);
  const size_t max_edits = std::min<size_t>(given.size() / 3, 3);
  std::set<std::pair<size_t, std::string_view>> ranked;
  for (const std::string_view name : names) {
    const std::string known = lower_case(name);
    if (const std::optional<size_t> edits = edit_distance(wanted, known, max_edits)) {
      ranked.emplace(*edits, name);
    } else if (known.find(wanted) != std::string::npos) {
      ranked.emplace(max_edits + name.size(), name);
    }
  }
  std::vector<std::string_view> nearest;
  for (const auto& [rank, name] : ranked) {
    if (nearest.size() < kMaxSuggestions) nearest.push_back(name);
  }
  return nearest;
}

Error unknown_tensor(const onnx::GraphProto& graph, const std::string& name,
                     const std::set<std::string_view>& tensors) {
  const Error error = invalid("the model has no tensor '{}'", name);
  for (const onnx::NodeProto& node : graph.node()) {
    if (!name.empty() && node.name() == name && node.output_size() > 0)
      return error.hint("that is a node's name, and its output is: {}", node.output(0));
  }
  constexpr std::string_view kList = "`edgewise inspect MODEL --json` lists each layer's outputs";
  const std::vector<std::string_view> nearest = near_names(name, tensors);
  return nearest.empty() ? error.hint("{}", kList)
                         : error.hint("the nearest are: {}; {}", join(nearest), kList);
}

}  // namespace

Result<void> check_cut(const onnx::GraphProto& graph, std::span<const std::string> names) {
  if (names.empty()) return {};
  std::set<std::string_view> tensors;
  for (const onnx::ValueInfoProto& input : graph.input()) tensors.insert(input.name());
  for (const onnx::TensorProto& weight : graph.initializer()) tensors.insert(weight.name());
  for (const onnx::NodeProto& node : graph.node()) tensors.insert(node.output().begin(), node.output().end());
  tensors.erase("");
  for (const std::string& name : names) {
    if (!tensors.contains(name)) return unknown_tensor(graph, name, tensors);
  }
  return {};
}

}  // namespace edgewise::formats
