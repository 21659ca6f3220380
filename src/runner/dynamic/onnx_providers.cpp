#include "runner/dynamic/onnx_runtime.h"

#include "base/text.h"

namespace edgewise::runner {
namespace {

// The minor versions that added plugins and the record of node placement.
constexpr uint32_t kPluginVersion = 22, kPlacementVersion = 24;

class ProviderAppender {
 public:
  ProviderAppender(const OnnxRuntime& runtime, OrtSessionOptions* options, const NamedTexts& settings)
      : runtime_(runtime), api_(*runtime.api), options_(options) {
    for (const auto& [key, value] : settings) {
      keys_.push_back(key.c_str());
      values_.push_back(value.c_str());
    }
  }

  Result<void> append_plugin(const std::string& provider, [[maybe_unused]] OrtEnv* environment) const {
    if (runtime_.api_version < kPluginVersion)
      return device_failure("a provider's plugin needs ONNX Runtime 1.{} or later", kPluginVersion);
#if ORT_API_VERSION >= 22
    const std::string name = provider + std::string(kProviderSuffix);
    const OrtEpDevice* const* devices = nullptr;
    size_t earlier = 0, count = 0;
    EW_TRY(runtime_.check(api_.GetEpDevices(environment, &devices, &earlier)));
    const std::vector<const OrtEpDevice*> others(devices, devices + earlier);
    EW_TRY(runtime_.check(
        api_.RegisterExecutionProviderLibrary(environment, name.c_str(), runtime_.library.plugin.c_str())));
    EW_TRY(runtime_.check(api_.GetEpDevices(environment, &devices, &count)));
    std::vector<const OrtEpDevice*> own(devices, devices + count);
    std::erase_if(own, [&](const OrtEpDevice* device) { return std::ranges::count(others, device) > 0; });
    if (own.empty()) return device_failure("the {} plugin finds no device of its kind", provider);
    return runtime_.check(api_.SessionOptionsAppendExecutionProvider_V2(
        options_, environment, own.data(), own.size(), keys_.data(), values_.data(), keys_.size()));
#endif
    return device_failure("the {} plugin needs a runner that is built with a newer header", provider);
  }

  Result<void> append(const std::string& provider) const {
    if (provider == "CUDA")
      return append_from_struct(api_.CreateCUDAProviderOptions, api_.UpdateCUDAProviderOptions,
                                api_.SessionOptionsAppendExecutionProvider_CUDA_V2,
                                api_.ReleaseCUDAProviderOptions);
    if (provider == "Tensorrt")
      return append_from_struct(api_.CreateTensorRTProviderOptions, api_.UpdateTensorRTProviderOptions,
                                api_.SessionOptionsAppendExecutionProvider_TensorRT_V2,
                                api_.ReleaseTensorRTProviderOptions);
    // Older libraries know only a short name, which is in capitals for some.
    std::string capitals = provider;
    for (char& c : capitals) c = static_cast<char>(std::toupper(static_cast<unsigned char>(c)));
    Result<void> by_name = append_by_name(provider);
    if (by_name.ok() || append_by_name(capitals).ok()) return {};
    // The oldest providers have a function of their own, which takes one number or none.
    const auto own = runtime_.code.find<OrtStatus*(OrtSessionOptions*, int)>(
        fmt::format("OrtSessionOptionsAppendExecutionProvider_{}", provider).c_str());
    return own.ok() && keys_.empty() ? runtime_.check((*own)(options_, 0)) : by_name;
  }

 private:
  Result<void> append_by_name(const std::string& name) const {
    return runtime_.check(api_.SessionOptionsAppendExecutionProvider(options_, name.c_str(), keys_.data(),
                                                                     values_.data(), keys_.size()));
  }

  template <class Settings>
  Result<void> append_from_struct(OrtStatus* (*create)(Settings**) noexcept, auto update, auto add,
                                  auto release) const {
    Settings* settings = nullptr;
    EW_TRY(runtime_.check(create(&settings)));
    const std::unique_ptr<Settings, decltype(release)> owner(settings, release);
    EW_TRY(runtime_.check(update(settings, keys_.data(), values_.data(), keys_.size())));
    return runtime_.check(add(options_, settings));
  }

  const OnnxRuntime& runtime_;
  const OrtApi& api_;
  OrtSessionOptions* options_;
  std::vector<const char*> keys_, values_;
};

}  // namespace

Result<void> append_providers(const OnnxRuntime& runtime, const LoadOnnx& request, OrtEnv* environment,
                              OrtSessionOptions* options) {
  const NamedTexts none;
  for (const std::string& provider : request.providers) {
    if (provider == "CPU") continue;  // it is always the last
    const bool is_first = &provider == request.providers.data();
    const ProviderAppender appender(runtime, options, is_first ? request.provider_options : none);
    EW_TRY(is_first && !runtime.library.plugin.empty() ? appender.append_plugin(provider, environment)
                                                       : appender.append(provider));
  }
  return {};
}

Result<std::optional<std::vector<PlacedNode>>> placement_of(const OnnxRuntime& runtime,
                                                            [[maybe_unused]] const OrtSession* session) {
  std::optional<std::vector<PlacedNode>> placed;
  if (runtime.api_version < kPlacementVersion) return placed;
#if ORT_API_VERSION >= 24
  const OrtApi& api = *runtime.api;
  const OrtEpAssignedSubgraph* const* parts = nullptr;
  size_t count = 0;
  EW_TRY(runtime.check(api.Session_GetEpGraphAssignmentInfo(session, &parts, &count)));
  placed.emplace();
  for (const OrtEpAssignedSubgraph* part : std::span(parts, count)) {
    const char *provider = nullptr, *name = nullptr, *op = nullptr;
    const OrtEpAssignedNode* const* nodes = nullptr;
    EW_TRY(runtime.check(api.EpAssignedSubgraph_GetEpName(part, &provider)));
    EW_TRY(runtime.check(api.EpAssignedSubgraph_GetNodes(part, &nodes, &count)));
    for (const OrtEpAssignedNode* node : std::span(nodes, count)) {
      EW_TRY(runtime.check(api.EpAssignedNode_GetName(node, &name)));
      EW_TRY(runtime.check(api.EpAssignedNode_GetOperatorType(node, &op)));
      placed->push_back({name, op, without_suffix(provider)});
    }
  }
#endif
  return placed;
}

}  // namespace edgewise::runner
