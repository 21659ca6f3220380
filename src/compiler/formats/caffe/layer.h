// One Caffe layer while it is being translated, and ways to add ONNX nodes for it. Only ranks are known
// here. Sizes are read with Shape nodes, which the importer folds.
#pragma once

#include <optional>
#include <set>
#include <span>

#include "base/tensor.h"
#include "compiler/formats/caffe/prototxt.h"
#include "compiler/formats/onnx/proto.h"
#include "engine/ops/op.h"

namespace edgewise::caffe {

using formats::Name, formats::Names, formats::NodeAttributes;

inline constexpr int64_t kOpset = 17;

class Layer {
 public:
  struct Description {
    std::string name;
    int64_t index;
    Names bottoms, tops;
    Shape ranks;  // of the bottoms
    std::vector<Tensor> blobs;
  };

  // `taken` holds the names of the network's blobs and weights.
  Layer(onnx::GraphProto& graph, std::set<Name>& taken, Description description)
      : graph_(graph), taken_(taken), description_(std::move(description)) {}

  const Names& bottoms() const { return description_.bottoms; }
  const Name& bottom(size_t index = 0) const { return bottoms()[index]; }
  int64_t rank(size_t index = 0) const { return description_.ranks[index]; }
  size_t top_count() const { return description_.tops.size(); }
  // The layer's weights, which must be `count` blobs.
  Result<std::span<const Tensor>> blobs(size_t count) const;

  // Adds a named weight, such as "conv1.bias".
  Name weight(std::string_view role, const Tensor& tensor);
  Name constant(const Tensor& tensor) { return store(fresh_name(), tensor); }
  Name list(const Shape& values) { return constant(Tensor::list(values)); }
  Name number(float value) { return constant(Tensor::scalar(value)); }
  // The sizes of the axes [first, last) of a bottom.
  Name sizes(int64_t first, int64_t last, size_t index = 0);
  Name joined(const Names& lists) { return add("Concat", lists, {{"axis", int64_t{0}}}); }
  Name add(std::string_view op_type, const Names& inputs, const NodeAttributes& attributes = {});
  // Adds the node that writes the tops.
  Result<void> finish(std::string_view op_type, const Names& inputs, const NodeAttributes& attributes = {});
  // Makes each top a copy of the bottom.
  Result<void> pass_through();

  // Set by a layer's translation.
  std::optional<int64_t> top_rank;  // unless it is the first bottom's
  bool fixes_batch = false;

 private:
  Name fresh_name();
  Name store(const Name& name, const Tensor& tensor);

  onnx::GraphProto& graph_;
  std::set<Name>& taken_;
  Description description_;
  int64_t serial_ = 0;
};

struct LayerType {
  std::string_view name;
  std::string_view parameters;  // the block that holds them
  Arity bottoms;
  Result<void> (*translate)(Layer& layer, const Field& parameters);
  std::string_view limits = {};  // for the manual
};

// Sorted by name. Input is not among them, since it makes no node.
std::span<const LayerType> layer_types();

}  // namespace edgewise::caffe
