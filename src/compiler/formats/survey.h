// A model as its file describes it: its own nodes and tensors, whether or not we can run them.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "compiler/formats/model.h"

namespace edgewise {

struct Survey {
  // A tensor. One that a node passes on unchanged, as Identity does, is one value under two names.
  struct Value {
    std::string name;
    std::string dtype;               // "float32", or one that we lack, such as "int4"; empty if unknown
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
    std::optional<size_t>
        value;  // in `values`; empty for an optional one that is left out, or unread and not made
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

  // Whether our engine takes a node. It is kUnknown where that hangs on a shape that is not known.
  enum class Support { kYes, kNo, kUnknown };

  struct Node {
    std::string name;  // after those of the calls and branches around it; neither unique nor always there
    std::string op;    // "Conv", or "com.microsoft.QLinearAdd"
    std::vector<Use> inputs, outputs;
    std::map<std::string, Attribute, std::less<>> attributes;
    std::optional<int64_t> macs;
    size_t first_step = 0, end_step = 0;  // what it was lowered to, among the nodes of `lowered`
    bool runs_once = true;                // and not as often as the data decides
    bool is_static = false;               // it can be worked out before any run
    Support support = Support::kYes;
    std::optional<Error> reason;  // unless kYes
  };

  int64_t ir_version = 0, opset = 0;
  std::map<std::string, int64_t> other_opsets;  // by domain
  std::string producer;
  std::vector<Port> inputs, outputs;
  std::vector<Value> values;
  // Those that lead to an output, in the order that they run. A function's stand in for each call of it, and
  // a subgraph's come before the node that holds it. A branch that is known not to be taken is left out.
  std::vector<Node> nodes;
  Graph lowered;                   // with a nameless input for each value that could not be made
  std::vector<std::string> notes;  // what was assumed or left out
};

inline std::span<const std::string_view> names_of(Survey::Support /*unused*/) {
  static constexpr std::string_view kNames[] = {"yes", "no", "unknown"};
  return kNames;
}

// Goes on past open sizes and nodes that we cannot run, and fails only on a model that is malformed.
Result<Survey> survey_model(const Model& model, const ImportOptions& options = {});

}  // namespace edgewise
