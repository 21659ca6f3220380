// A model as its file describes it: its own nodes and tensors, whether or not we can run them.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "compiler/formats/model.h"

namespace edgewise {

struct ModelInfo {
  // A tensor. One that a node passes on unchanged, as Identity does, is one value under two names.
  struct Value {
    std::string name;
    std::string dtype;               // "float32", or an unsupported type; empty if unknown
    std::optional<Shape> shape;      // where every size is known
    std::optional<Tensor> constant;  // where the elements are known
    bool is_stored = false;          // an initializer, or a Constant node's
    bool is_static = false;          // the same in every run
    std::optional<size_t> producer;  // in `nodes`

    std::optional<int64_t> elements() const;
    std::optional<int64_t> bytes() const;
  };

  // The place of a value among a node's or the model's inputs or outputs.
  struct Use {
    std::string name;
    std::optional<size_t> value;  // in `values`; empty if omitted, or unread and not computed
  };

  struct Port : Use {
    std::vector<std::string> declared;  // each size as the file has it: "batch", "3" or "?"
  };

  // Numbers or text. Tensors, graphs and long lists are left out.
  struct Attribute {
    std::vector<double> numbers;
    std::optional<std::string> text;
    bool is_list = false;
  };

  // Whether our engine supports a node. kUnknown if that depends on an unknown shape.
  enum class Support { kYes, kNo, kUnknown };

  struct Node {
    std::string name;  // prefixed by enclosing calls and branches; may be empty or repeated
    std::string op;    // "Conv", or "com.microsoft.QLinearAdd"
    std::vector<Use> inputs, outputs;
    std::map<std::string, Attribute, std::less<>> attributes;
    std::optional<int64_t> macs;
    size_t first_step = 0, end_step = 0;  // its range of nodes in `lowered`
    bool runs_once = true;                // false inside a loop or a data-dependent branch
    bool is_static = false;               // it can be constant-folded
    Support support = Support::kYes;
    std::optional<Error> reason;  // unless kYes
  };

  int64_t ir_version = 0, opset = 0;
  std::map<std::string, int64_t> other_opsets;  // by domain
  std::string producer;
  std::vector<Port> inputs, outputs;
  std::vector<Value> values;
  // The nodes that lead to an output, in execution order. Function calls are inlined, and a subgraph's nodes
  // precede the node that holds it. A branch that is known not to be taken is left out.
  std::vector<Node> nodes;
  Graph lowered;                   // with a nameless placeholder input for each value that was not lowered
  std::vector<std::string> notes;  // what was assumed or left out
};

inline std::span<const std::string_view> names_of(ModelInfo::Support /*unused*/) {
  static constexpr std::string_view kNames[] = {"yes", "no", "unknown"};
  return kNames;
}

// Tolerates dynamic shapes and unsupported nodes, and fails only on a malformed model.
Result<ModelInfo> read_model_info(const Model& model, const ImportOptions& options = {});

}  // namespace edgewise
