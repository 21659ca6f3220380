// ONNX Runtime as a reference. It loads the model's own file, so nothing of our importer decides its outputs.
#include "compiler/formats/model_info.h"
#include "evaluation/validation/reference.h"
#include "host/python.h"
#include "targets/backends/onnxruntime/onnx_engine.h"
#include "targets/devices/address.h"

namespace edgewise {
namespace {

// A single number fills the input.
void append_input(Bytes& elements, const Tensor& value, const TensorType& type) {
  const Tensor converted = value.converted(type.dtype);
  for (int64_t done = 0; done < type.elements(); done += value.elements())
    elements.insert(elements.end(), converted.bytes().begin(), converted.bytes().end());
}

// Members are destroyed last first, so the engine ends before its connection does.
struct OnnxOracle {
  std::shared_ptr<Device> host;
  Connection* link = nullptr;  // it lasts, since the device starts no other session
  std::unique_ptr<OnnxEngine> engine;
  std::vector<Port> inputs;
  Bytes pinned;  // the elements of the last inputs, which are the same in every run

  Result<std::vector<Tensor>> run(std::span<const Tensor> given) const {
    Bytes elements;
    for (size_t i = 0; i < given.size(); ++i) append_input(elements, given[i], inputs[i].type);
    elements.insert(elements.end(), pinned.begin(), pinned.end());
    const Blob sample(Blob::Kind::kSamples, elements);
    EW_TRY(link->store(sample));
    return EW_TRY(engine->start({sample.key}, elements, {.keeps_shapes = true})()).tensors;
  }
};

// The reference's port for each of `ours`, with its own element type, and its shape where that is static.
Result<std::vector<Port>> reference_ports(const std::vector<Port>& ours, const ModelInfo& model_info,
                                          std::string_view kind) {
  std::vector<Port> theirs, paired;
  for (const ModelInfo::Port& port : kind == "input" ? model_info.inputs : model_info.outputs) {
    const ModelInfo::Value value = port.value ? model_info.values[*port.value] : ModelInfo::Value{};
    TensorType type{DType::kFloat32, value.shape.value_or(Shape{})};
    (void)parse_name(value.dtype, type.dtype);  // a type that we lack fails when the port is used
    theirs.push_back({port.name, type});
  }
  const Result<std::vector<size_t>> indices = pair_ports(ours, theirs, kind);
  if (!indices.ok()) return device_failure("{}", indices.error().message());
  for (const size_t index : *indices) {
    const std::string& name = ours[paired.size()].name;
    if (name != theirs[index].name && std::ranges::count(theirs, name, &Port::name) > 0)
      return device_failure("the model's {}s do not pair with the reference's: only some names match", kind);
    paired.push_back(theirs[index]);
  }
  return paired;
}

}  // namespace

Result<Reference> onnxruntime_reference(const Path& model, const Artifact& checked,
                                        const std::map<std::string, Tensor>& pinned) {
  const auto oracle = std::make_shared<OnnxOracle>();
  oracle->host = EW_TRY(open_local_device());
  const runner::FindLibrary search{.python = program_path(python_argv({})[0], false)};
  const OnnxInstallation installation{EW_TRY(ask_dynamic_runner(*oracle->host, search)),
                                      {.model = std::filesystem::absolute(model),
                                       .threads = oracle->host->machine().big_cores,
                                       .optimizes_graph = false}};

  const ModelInfo model_info = EW_TRY(read_model_info(EW_TRY(Model::open(model))));
  std::vector<Port> fed = checked.inputs;
  for (const auto& [name, value] : pinned) fed.push_back({name, value.type()});
  oracle->inputs = EW_TRY(reference_ports(fed, model_info, "input"));
  for (size_t i = 0; i < fed.size(); ++i) {
    const bool is_pinned = i >= checked.inputs.size();
    TensorType& type = oracle->inputs[i].type;
    if (!is_pinned || fed[i].type.elements() != 1 || type.shape.empty()) type.shape = fed[i].type.shape;
    if (is_pinned) append_input(oracle->pinned, pinned.at(fed[i].name), type);
  }
  auto outputs = EW_TRY(reference_ports(checked.outputs, model_info, "output"));
  const Artifact ports{
      {.inputs = oracle->inputs, .outputs = std::move(outputs), .has_dynamic_outputs = true}};
  oracle->engine = EW_TRY(oracle->host->with_session(Access::kNone, [&](const DeviceSession& session) {
    oracle->link = &session.link;
    return OnnxEngine::load(session, installation, ports);
  }));
  return Reference{.kind = "onnxruntime",
                   .description = fmt::format("{} in ONNX Runtime {}, unoptimised", model.filename().string(),
                                              installation.library.version),
                   .run = [oracle](int64_t, std::span<const Tensor> inputs) { return oracle->run(inputs); }};
}

}  // namespace edgewise
