#include "compiler/formats/caffe/layer.h"

namespace edgewise::caffe {

Result<std::span<const Tensor>> Layer::blobs(size_t count) const {
  if (description_.blobs.size() == count) return std::span<const Tensor>(description_.blobs);
  return invalid("the layer takes {} blobs of weights, and the caffemodel has {} under its name", count,
                 description_.blobs.size())
      .hint("check that the two files belong together");
}

Name Layer::fresh_name() { return fmt::format("{}#{}.{}", description_.name, description_.index, ++serial_); }

Name Layer::weight(std::string_view role, const Tensor& tensor) {
  const Name name = fmt::format("{}.{}", description_.name, role);
  return store(taken_.insert(name).second ? name : fmt::format("{}.{}", fresh_name(), role), tensor);
}

Name Layer::store(const Name& name, const Tensor& tensor) {
  formats::append_initializer(graph_, name, tensor);
  return name;
}

Name Layer::sizes(int64_t first, int64_t last, size_t index) {
  return add("Shape", {bottom(index)}, {{"start", first}, {"end", last}});
}

Name Layer::add(std::string_view op_type, const Names& inputs, const NodeAttributes& attributes) {
  Name output = fresh_name();
  formats::append_node(graph_, op_type, output, inputs, {output}, attributes);
  return output;
}

Result<void> Layer::finish(std::string_view op_type, const Names& inputs, const NodeAttributes& attributes) {
  if (top_count() == 0 || (top_count() > 1 && op_type != "Split"))
    return invalid("the layer cannot have {} tops", top_count());
  formats::append_node(graph_, op_type, description_.name, inputs, description_.tops, attributes);
  return {};
}

Result<void> Layer::pass_through() {
  for (const Name& top : description_.tops)
    formats::append_node(graph_, "Identity", fresh_name(), {bottom()}, {top});
  return {};
}

}  // namespace edgewise::caffe
