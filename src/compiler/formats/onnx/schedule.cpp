#include "compiler/formats/onnx/schedule.h"

#include <algorithm>
#include <unordered_map>
#include <unordered_set>

namespace edgewise::formats {
namespace {

class Scheduler {
 public:
  explicit Scheduler(const NodeProtos& nodes) : nodes_(nodes), states_(nodes.size()) {}

  Result<std::vector<const onnx::NodeProto*>> run(std::span<const std::string> wanted) {
    for (int i = 0; i < nodes_.size(); ++i) {
      for (const std::string& name : nodes_[i].output()) {
        if (!name.empty() && !producers_.emplace(name, i).second)
          return invalid("tensor '{}' is written twice", name);
      }
    }
    for (const std::string& name : wanted) {
      if (const auto producer = producers_.find(name); producer != producers_.end())
        EW_TRY(visit(producer->second));
    }
    // The first search found what is needed. A second, started in the file's order, keeps that order.
    const std::vector<State> needed = std::exchange(states_, std::vector<State>(nodes_.size()));
    order_.clear();
    for (int i = 0; i < nodes_.size(); ++i) {
      if (needed[i] == State::kDone) EW_TRY(visit(i));
    }
    return order_;
  }

 private:
  enum class State : uint8_t { kUnseen, kOpen, kDone };

  // Depth first, with a stack of its own: a chain of nodes can be far deeper than the call stack.
  Result<void> visit(int root) {
    std::vector<int> stack = {root};
    std::vector<std::string_view> reads;
    while (!stack.empty()) {
      const int index = stack.back();
      if (states_[index] != State::kUnseen) {
        if (std::exchange(states_[index], State::kDone) == State::kOpen) order_.push_back(&nodes_[index]);
        stack.pop_back();
        continue;
      }
      states_[index] = State::kOpen;
      reads.clear();
      collect_reads(nodes_[index], reads);
      for (const std::string_view name : reads) {
        const auto producer = producers_.find(name);
        if (producer == producers_.end()) continue;
        if (states_[producer->second] == State::kOpen)
          return invalid("the graph has a cycle through tensor '{}'", name);
        if (states_[producer->second] == State::kUnseen) stack.push_back(producer->second);
      }
    }
    return {};
  }

  const NodeProtos& nodes_;
  std::unordered_map<std::string_view, int> producers_;
  std::vector<State> states_;
  std::vector<const onnx::NodeProto*> order_;
};

}  // namespace

void collect_reads(const onnx::NodeProto& node, std::vector<std::string_view>& names) {
  names.insert(names.end(), node.input().begin(), node.input().end());
  for (const onnx::AttributeProto& attribute : node.attribute()) {
    if (!attribute.has_g()) continue;
    std::vector<std::string_view> mentioned;
    std::unordered_set<std::string_view> own;
    for (const onnx::NodeProto& inner : attribute.g().node()) {
      collect_reads(inner, mentioned);
      own.insert(inner.output().begin(), inner.output().end());
    }
    for (const onnx::ValueInfoProto& output : attribute.g().output()) mentioned.push_back(output.name());
    std::ranges::copy_if(mentioned, std::back_inserter(names),
                         [&](std::string_view name) { return !own.contains(name); });
  }
}

Result<std::vector<const onnx::NodeProto*>> schedule(const NodeProtos& nodes,
                                                     std::span<const std::string> wanted) {
  return Scheduler(nodes).run(wanted);
}

const std::string& display_name(const onnx::NodeProto& node) {
  return node.name().empty() && node.output_size() > 0 ? node.output(0) : node.name();
}

}  // namespace edgewise::formats
