#include "base/text.h"
#include "engine/ops/convolution.h"
#include "targets/backends/onnxruntime/onnx_engine.h"

namespace edgewise {
namespace {

constexpr BackendOption kOnnxRuntimeOptions[] = {
    {"provider", "A,B", "Execution providers, such as cuda or tensorrt (default cpu)",
     BackendOption::Kind::kCommaList},
    kProviderOption,
    kPluginOption,
    kSessionOption,
    kLibraryOption,
    kFallbackOption};

// ONNX Runtime's kernels take the weights with the input channels innermost, two neighbours at a time.
bool has_pair_that_saturates(const Tensor& weights) {
  constexpr int kLargestPair = INT16_MAX / UINT8_MAX;
  const int64_t channels = weights.shape()[1], columns = weights.elements() / weights.shape()[0],
                taps = columns / channels;
  const std::span<const int8_t> values = weights.values<int8_t>();
  for (int64_t row = 0; row < weights.elements(); row += columns) {
    const auto at = [&](int64_t k) { return values[row + k % channels * taps + k / channels]; };
    for (int64_t k = 0; k + 1 < columns; k += 2) {
      if (std::abs(at(k) + at(k + 1)) > kLargestPair) return true;
    }
  }
  return false;
}

int64_t layers_that_saturate(const Graph& graph) {
  return std::ranges::count_if(graph.nodes(), [&](const Node& node) {
    if (!node.op.is<ops::Conv>() && !node.op.is<ops::QuantizedConv>()) return false;
    const Node* source = graph.producer(node.inputs[1]);
    const Tensor* weights =
        graph.constant(source && source->op.is<ops::Dequantize>() ? source->inputs[0] : node.inputs[1]);
    if (!weights || weights->dtype() != DType::kInt8 || weights->elements() == 0) return false;
    const auto* conv = node.op.as<ops::Conv>();
    const bool is_depthwise =
        conv && conv->geometry.groups == weights->shape()[0] && weights->shape()[1] == 1;
    return !is_depthwise && has_pair_that_saturates(*weights);
  });
}

// x86 without VNNI adds pairs of products in 16 bits, unless the session is told otherwise.
bool adds_pairs_in_16_bits(const runner::Machine& machine, const runner::LoadOnnx& session) {
  const runner::NamedTexts::value_type precise{"session.x64quantprecision", "1"};
  return std::ranges::count(machine.isas, Isa::kAvx2) > 0 &&
         std::ranges::count(machine.isas, Isa::kAvxVnni) == 0 &&
         std::ranges::count(machine.isas, Isa::kAvx512Vnni) == 0 &&
         std::ranges::count(session.session_options, precise) == 0;
}

std::vector<std::string> providers_in(const BackendOptionValues& flags) {
  return flags.has("provider") ? flags.all("provider") : std::vector<std::string>{"cpu"};
}

class OnnxRuntimeBackend : public Backend {
 public:
  OnnxRuntimeBackend()
      : Backend({.name = "onnxruntime", .extension = ".onnx", .options = kOnnxRuntimeOptions}) {}

  std::string quant_target(const BackendOptionValues& flags) const override {
    const std::string first = lower_case(providers_in(flags)[0]);
    return first.find("tensorrt") != std::string::npos ? "tensorrt" : first.starts_with("qnn") ? "qnn" : name;
  }

  Result<void> probe(Target& target, const EngineRequest& /*request*/) const override {
    const bool is_on_cpu = lower_case(providers_in(target.flags)[0]).starts_with("cpu");
    if (is_on_cpu && providers_in(target.flags).size() > 1)
      return invalid("--provider: cpu takes every node, so it can only be the last");
    for (const BackendOption& option : {kPluginOption, kProviderOption}) {
      if (is_on_cpu && target.flags.has(option.name))
        return invalid("--{} needs a --provider other than cpu", option.name);
    }
    OnnxInstallation installation = EW_TRY(OnnxInstallation::find(*target.device, target.flags));
    EW_TRY(installation.choose_providers(providers_in(target.flags)));
    installation.bind_to(target);
    target.probe_result = std::move(installation);
    return {};
  }

  Result<Artifact> compile(const Target& target, Artifact artifact,
                           const CompileRequest& /*request*/) const override {
    const auto& installation = target.probe_result_as<OnnxInstallation>();
    const std::vector<std::string>& providers = installation.session.providers;
    if (providers[0] == "Tensorrt" && !installation.has_provider_option("trt_engine_cache_path"))
      artifact.notes.emplace_back(
          "its execution provider builds another engine at each load; --backend tensorrt measures one");
    if (providers[0] != "CPU") {
      const auto nodes = EW_TRY(target.device->with_session(
          Access::kShared, [&](const DeviceSession& session) -> Result<std::vector<runner::PlacedNode>> {
            return EW_TRY(OnnxEngine::load(session, installation, artifact))->placement();
          }));
      const bool may_fall_back = target.flags.has(kFallbackOption.name) || providers.back() == "CPU";
      EW_TRY(record_placement(
          nodes, join(providers), [&](const auto& /*node*/) { return may_fall_back; }, artifact));
    } else if (adds_pairs_in_16_bits(target.device->machine(), installation.session)) {
      const Result<Graph> graph = EW_TRY(model_in(artifact)).to_graph();
      if (const int64_t layers = graph.ok() ? layers_that_saturate(*graph) : 0; layers > 0)
        artifact.notes.push_back(fmt::format(
            "without VNNI, ONNX Runtime's int8 kernels can saturate in {} of its layers; "
            "quantize with --target onnxruntime, or give --session-option session.x64quantprecision=1",
            layers));
    }
    return artifact;
  }

  Result<std::unique_ptr<Engine>> load(const Target& target, const Artifact& artifact,
                                       const DeviceSession& session) const override {
    return std::unique_ptr<Engine>(
        EW_TRY(OnnxEngine::load(session, target.probe_result_as<OnnxInstallation>(), artifact)));
  }
};

}  // namespace

const Backend& onnxruntime_backend() {
  static const OnnxRuntimeBackend backend;
  return backend;
}

}  // namespace edgewise
