// Picks the layers that an inference uses, and wires their blobs into a graph.
#include <onnx/onnx_pb.h>

#include <algorithm>
#include <set>

#include "base/text.h"
#include "compiler/formats/caffe/caffe.h"
#include "compiler/formats/caffe/caffemodel.h"
#include "compiler/formats/caffe/layer.h"
#include "host/wrong_file.h"

namespace edgewise::caffe {
namespace {

constexpr size_t kMaxLayers = 100'000, kLongestName = 256;

// An inference is in the TEST phase, at level 0, with no stages.
bool inference_meets(const Field* rule) {
  const bool conditions[] = {rule->choice("phase", {"TRAIN", "TEST"}) != 0,
                             rule->integer("min_level", 0) <= 0, rule->integer("max_level", 0) >= 0,
                             rule->texts("stage").empty()};
  rule->ignore({"not_stage"});
  return std::ranges::all_of(conditions, [](bool holds) { return holds; });
}

bool is_used(const Field& layer) {
  const auto count_met = [](const std::vector<const Field*>& rules) {
    return std::ranges::count_if(rules, inference_meets);
  };
  const std::vector<const Field*> included = layer.blocks("include");
  return (included.empty() || count_met(included) > 0) && count_met(layer.blocks("exclude")) == 0;
}

// The old `layers` spell InnerProduct as INNER_PRODUCT.
const LayerType* find_layer_type(std::string name) {
  std::erase(name, '_');
  for (const LayerType& type : layer_types()) {
    if (type.name.size() == name.size() && lower_case(type.name) == lower_case(name)) return &type;
  }
  return nullptr;
}

Result<std::vector<const Field*>> used_layers(const Field& net) {
  std::vector<const Field*> layers = net.blocks(net.has("layer") ? "layer" : "layers");
  if (layers.empty())
    return invalid("the prototxt describes no layers").hint("use the network's deploy prototxt");
  if (layers.size() > kMaxLayers) return invalid("the prototxt has over {} layers", kMaxLayers);
  std::erase_if(layers, [](const Field* layer) { return !is_used(*layer); });
  std::set<std::string> unknown;
  for (const Field* layer : layers) {
    if (layer->has("layer"))
      return unsupported("the prototxt is in Caffe's V0 format")
          .hint("convert it with upgrade_net_proto_text");
    const std::string type = layer->text("type");
    if (type.empty()) return invalid("line {}: a layer has no type", layer->line());
    if (type != "Input" && !find_layer_type(type)) unknown.insert(type);
  }
  if (unknown.empty()) return layers;
  return unsupported("unsupported Caffe layer{}: {}", unknown.size() == 1 ? "" : "s", join(unknown))
      .hint("use the deploy prototxt, and remove from it any last layers that only decode results");
}

class Network {
 public:
  Network(Weights weights, onnx::GraphProto& graph) : weights_(std::move(weights)), graph_(graph) {}

  Result<void> build(const Field& net, const std::vector<const Field*>& layers) {
    for (const Field* layer : layers) {
      for (const std::string& top : layer->texts("top")) ++writes_left_[*names_.insert(top).first];
    }
    EW_TRY(add_old_inputs(net));
    for (const Field* layer : layers) {
      const std::string name = layer->text("name"), type = layer->text("type");
      if (name.size() > kLongestName) return invalid("line {}: a name is too long", layer->line());
      layer->ignore(
          {"param", "blobs_lr", "weight_decay", "blob_share_mode", "loss_weight", "propagate_down"});
      const Result<void> added =
          type == "Input" ? add_inputs(layer->texts("top"), shapes_of(layer->block("input_param"), "shape"))
                          : add_layer(*layer, *find_layer_type(type));
      // A malformed field is the likelier cause of whatever else went wrong.
      const Result<void> checked = layer->check();
      const bool is_malformed = !checked.ok() && checked.error().kind() == ErrorKind::kInvalid;
      EW_TRY(
          Result<void>(added.ok() || is_malformed ? checked : added).within("layer '{}' ({})", name, type));
    }
    add_outputs();
    dynamic_batch();
    return {};
  }

 private:
  struct Blob {
    Name name;
    int64_t rank;
    bool is_read = false;
  };

  static std::vector<Shape> shapes_of(const Field& block, std::string_view name) {
    std::vector<Shape> shapes;
    for (const Field* shape : block.blocks(name)) shapes.push_back(shape->integers("dim"));
    return shapes;
  }

  Result<void> add_old_inputs(const Field& net) {
    std::vector<Shape> shapes = shapes_of(net, "input_shape");
    const Shape dims = net.integers("input_dim");
    if (dims.size() % 4 != 0)
      return invalid("input_dim takes 4 numbers for each input, and has {}", dims.size());
    for (auto first = dims.begin(); first != dims.end(); first += 4) shapes.emplace_back(first, first + 4);
    return add_inputs(net.texts("input"), shapes);
  }

  // One shape may serve for all.
  Result<void> add_inputs(const std::vector<std::string>& names, const std::vector<Shape>& shapes) {
    if (shapes.size() != 1 && shapes.size() != names.size())
      return invalid("{} inputs have {} shapes", names.size(), shapes.size());
    for (size_t i = 0; i < names.size(); ++i) {
      const TensorType type{DType::kFloat32, shapes[std::min(i, shapes.size() - 1)]};
      EW_TRY(type.check());
      if (!blobs_.emplace(names[i], Blob{names[i], type.rank()}).second)
        return invalid("two blobs are called '{}'", names[i]);
      inputs_.insert(names[i]);
      names_.insert(names[i]);
      formats::declare_port(*graph_.add_input(), {names[i], type});
    }
    return {};
  }

  Result<void> add_layer(const Field& field, const LayerType& type) {
    Layer::Description description{field.text("name"), ++layer_count_};
    const std::vector<std::string> bottoms = field.texts("bottom"), tops = field.texts("top");
    if (std::ssize(bottoms) < type.bottoms.least)
      return invalid("the layer needs {} bottoms, and has {}", type.bottoms.least, bottoms.size());
    if (std::ssize(bottoms) > type.bottoms.most)
      return unsupported("{} bottoms are not supported", bottoms.size());
    for (const std::string& bottom : bottoms) {
      const auto blob = blobs_.find(bottom);
      if (blob == blobs_.end()) return invalid("no earlier layer has its bottom '{}' as a top", bottom);
      blob->second.is_read = true;
      description.bottoms.push_back(blob->second.name);
      description.ranks.push_back(blob->second.rank);
    }
    // Layers may work in place. A blob's name goes to its last value, which is what Caffe would show.
    for (const std::string& top : tops) {
      const bool is_last = --writes_left_[top] == 0 && !inputs_.contains(top);
      description.tops.push_back(is_last ? top : fmt::format("{}#{}", top, layer_count_));
    }
    const Names written = description.tops;
    if (auto found = weights_.extract(description.name)) description.blobs = std::move(found.mapped());

    const Field& parameters = field.block(type.parameters);
    parameters.ignore({"engine", "filler", "weight_filler", "bias_filler"});
    if (field.choice("phase", {"TRAIN", "TEST"}) == 0)
      return unsupported("the layer is held in the TRAIN phase");
    Layer layer(graph_, names_, std::move(description));
    EW_TRY(type.translate(layer, parameters));
    const int64_t rank = layer.top_rank.value_or(layer.rank());
    if (rank > kMaxRank) return unsupported("the top has {} axes, over the limit of {}", rank, kMaxRank);
    for (size_t i = 0; i < tops.size(); ++i) blobs_[tops[i]] = {written[i], rank};
    is_batch_fixed_ |= layer.fixes_batch;
    return {};
  }

  // As in Caffe: the blobs that nothing reads, in the order of their names.
  void add_outputs() {
    for (const auto& [name, blob] : blobs_) {
      if (blob.is_read) continue;
      onnx::ValueInfoProto& output = *graph_.add_output();
      output.set_name(blob.name);
      output.mutable_type()->mutable_tensor_type()->set_elem_type(onnx::TensorProto::FLOAT);
    }
  }

  // Makes the batch dynamic, since Caffe programs resize it at will and deploy files often say 10.
  void dynamic_batch() {
    if (is_batch_fixed_ || graph_.input_size() != 1) return;
    onnx::TensorShapeProto& shape =
        *graph_.mutable_input(0)->mutable_type()->mutable_tensor_type()->mutable_shape();
    if (shape.dim_size() > 1) shape.mutable_dim(0)->set_dim_param("batch");
  }

  Weights weights_;
  onnx::GraphProto& graph_;
  std::map<std::string, Blob> blobs_;
  std::map<std::string, int64_t> writes_left_;
  std::set<std::string> inputs_, names_;
  int64_t layer_count_ = 0;
  bool is_batch_fixed_ = false;
};

}  // namespace

Result<void> translate(std::string_view prototxt, std::string_view caffemodel, onnx::ModelProto& model) {
  const Field net = EW_TRY(Field::parse(prototxt));
  const std::vector<const Field*> layers = EW_TRY(used_layers(net));
  if (const std::optional<Error> error = diagnose_wrong_file(caffemodel); error && !caffemodel.empty())
    return error->within("the caffemodel");

  model.set_ir_version(8);
  model.set_producer_name("caffe");
  model.add_opset_import()->set_version(kOpset);
  model.mutable_graph()->set_name(net.text("name", "caffe"));
  EW_TRY(Network(EW_TRY(parse_caffemodel(caffemodel)), *model.mutable_graph()).build(net, layers));
  net.block("state").ignore({"phase"});
  net.ignore({net.has("layer") ? "layer" : "layers", "force_backward", "debug_info"});
  return net.check();
}

}  // namespace edgewise::caffe
