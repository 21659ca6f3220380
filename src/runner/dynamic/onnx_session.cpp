
#include "base/stopwatch.h"
#include "runner/dynamic/onnx_runtime.h"
#include "runner/machine.h"

namespace edgewise::runner {
namespace {

// In the order of DType.
constexpr ONNXTensorElementDataType kElementTypes[] = {
    ONNX_TENSOR_ELEMENT_DATA_TYPE_FLOAT,  ONNX_TENSOR_ELEMENT_DATA_TYPE_FLOAT16,
    ONNX_TENSOR_ELEMENT_DATA_TYPE_DOUBLE, ONNX_TENSOR_ELEMENT_DATA_TYPE_INT8,
    ONNX_TENSOR_ELEMENT_DATA_TYPE_INT16,  ONNX_TENSOR_ELEMENT_DATA_TYPE_INT32,
    ONNX_TENSOR_ELEMENT_DATA_TYPE_INT64,  ONNX_TENSOR_ELEMENT_DATA_TYPE_UINT8,
    ONNX_TENSOR_ELEMENT_DATA_TYPE_UINT16, ONNX_TENSOR_ELEMENT_DATA_TYPE_UINT32,
    ONNX_TENSOR_ELEMENT_DATA_TYPE_UINT64, ONNX_TENSOR_ELEMENT_DATA_TYPE_BOOL};

template <class T>
using Owned = std::unique_ptr<T, void (*)(T*)>;

class OnnxSession : public Executor {
 public:
  OnnxSession(const OnnxRuntime& runtime, const LoadOnnx& request)
      : runtime_(runtime),
        api_(*runtime.api),
        has_dynamic_outputs_(request.has_dynamic_outputs),
        inputs_{request.inputs},
        outputs_{request.outputs} {}
  OnnxSession(const OnnxSession&) = delete;
  OnnxSession& operator=(const OnnxSession&) = delete;
  ~OnnxSession() override {
    release(inputs_);
    release(outputs_);
  }

  Result<LoadedOnnx> load(const LoadOnnx& request) {
    environment_ =
        EW_TRY(make<OrtEnv>(api_.ReleaseEnv, api_.CreateEnv, ORT_LOGGING_LEVEL_WARNING, "edgewise"));
    EW_TRY(runtime_.check(api_.DisableTelemetryEvents(environment_.get())));
    const Owned<OrtSessionOptions> options = EW_TRY(session_options(request));
    const Stopwatch watch;
    session_ = EW_TRY(make<OrtSession>(api_.ReleaseSession, api_.CreateSession, environment_.get(),
                                       request.model.c_str(), options.get()));
    const double seconds = watch.seconds();
    OrtAllocator* allocator = EW_TRY(allocator_named(request.allocator));
    EW_TRY(allocate(inputs_, allocator));
    EW_TRY(allocate(outputs_, allocator));
    auto nodes = EW_TRY(placement_of(runtime_, session_.get()));
    // Its working memory is not known before a run.
    return LoadedOnnx{{.seconds = seconds, .memory_bytes = 2 * peak_rss_bytes()}, std::move(nodes)};
  }

  const std::vector<Port>& inputs() const override { return inputs_.ports; }
  const std::vector<Port>& outputs() const override { return outputs_.ports; }
  std::span<std::byte> input(size_t index) override { return inputs_.elements[index]; }
  std::span<const std::byte> output(size_t index) const override { return outputs_.elements[index]; }

  Result<void> run(std::span<double> /*step_seconds*/) override {
    if (has_dynamic_outputs_) release(outputs_);
    EW_TRY(runtime_.check(api_.Run(session_.get(), nullptr, inputs_.names.data(), inputs_.values.data(),
                                   inputs_.names.size(), outputs_.names.data(), outputs_.names.size(),
                                   outputs_.values.data())));
    return has_dynamic_outputs_ ? read_values(outputs_) : Result<void>();
  }

 private:
  struct Bindings {
    std::vector<Port> ports;
    std::vector<const char*> names;
    std::vector<OrtValue*> values;
    std::vector<std::span<std::byte>> elements;
  };

  // Calls a function of the API whose last argument receives the object that it creates.
  template <class T>
  Result<Owned<T>> make(void (*release_it)(T*), auto create, auto... arguments) const {
    T* made = nullptr;
    EW_TRY(runtime_.check(create(arguments..., &made)));
    return Owned<T>(made, release_it);
  }

  Result<Owned<OrtSessionOptions>> session_options(const LoadOnnx& request) const {
    Owned<OrtSessionOptions> owner =
        EW_TRY(make<OrtSessionOptions>(api_.ReleaseSessionOptions, api_.CreateSessionOptions));
    OrtSessionOptions* options = owner.get();
    EW_TRY(runtime_.check(api_.SetIntraOpNumThreads(options, static_cast<int>(request.threads))));
    EW_TRY(runtime_.check(api_.AddSessionConfigEntry(options, kRecordPlacement, "1")));
    if (!request.optimizes_graph)
      EW_TRY(runtime_.check(api_.SetSessionGraphOptimizationLevel(options, ORT_DISABLE_ALL)));
    for (const auto& [key, value] : request.session_options)
      EW_TRY(runtime_.check(api_.AddSessionConfigEntry(options, key.c_str(), value.c_str())));
    if (!request.profile.empty())
      EW_TRY(runtime_.check(api_.EnableProfiling(options, request.profile.c_str())));
    EW_TRY(append_providers(runtime_, request, environment_.get(), options));
    return owner;
  }

  Result<OrtAllocator*> allocator_named(const std::string& name) {
    if (name.empty()) {
      OrtAllocator* allocator = nullptr;
      EW_TRY(runtime_.check(api_.GetAllocatorWithDefaultOptions(&allocator)));
      return allocator;
    }
    const Owned<OrtMemoryInfo> memory =
        EW_TRY(make<OrtMemoryInfo>(api_.ReleaseMemoryInfo, api_.CreateMemoryInfo, name.c_str(),
                                   OrtDeviceAllocator, 0, OrtMemTypeDefault));
    allocator_ =
        EW_TRY(make<OrtAllocator>(api_.ReleaseAllocator, api_.CreateAllocator, session_.get(), memory.get()));
    return allocator_.get();
  }

  Result<void> allocate(Bindings& bindings, OrtAllocator* allocator) const {
    for (const Port& port : bindings.ports) {
      bindings.names.push_back(port.name.c_str());
      EW_TRY(runtime_.check(api_.CreateTensorAsOrtValue(
          allocator, port.type.shape.data(), port.type.shape.size(),
          kElementTypes[static_cast<size_t>(port.type.dtype)], &bindings.values.emplace_back())));
    }
    return read_values(bindings);
  }

  // Reads each value's shape and data pointer.
  Result<void> read_values(Bindings& bindings) const {
    bindings.elements.clear();
    for (size_t i = 0; i < bindings.values.size(); ++i) {
      const Owned<OrtTensorTypeAndShapeInfo> info = EW_TRY(make<OrtTensorTypeAndShapeInfo>(
          api_.ReleaseTensorTypeAndShapeInfo, api_.GetTensorTypeAndShape, bindings.values[i]));
      TensorType& type = bindings.ports[i].type;
      ONNXTensorElementDataType element{};
      size_t rank = 0;
      void* data = nullptr;
      EW_TRY(runtime_.check(api_.GetTensorElementType(info.get(), &element)));
      if (element != kElementTypes[static_cast<size_t>(type.dtype)])
        return unsupported("'{}' is not of the type that the model declares", bindings.ports[i].name);
      EW_TRY(runtime_.check(api_.GetDimensionsCount(info.get(), &rank)));
      type.shape.resize(rank);
      EW_TRY(runtime_.check(api_.GetDimensions(info.get(), type.shape.data(), rank)));
      EW_TRY(type.check());
      EW_TRY(runtime_.check(api_.GetTensorMutableData(bindings.values[i], &data)));
      bindings.elements.emplace_back(static_cast<std::byte*>(data), type.bytes());
    }
    return {};
  }

  void release(Bindings& bindings) const {
    for (OrtValue*& value : bindings.values) api_.ReleaseValue(std::exchange(value, nullptr));
  }

  const OnnxRuntime& runtime_;
  const OrtApi& api_;
  bool has_dynamic_outputs_;
  // Each depends on the members before it, and so is destroyed first.
  Owned<OrtEnv> environment_{nullptr, nullptr};
  Owned<OrtSession> session_{nullptr, nullptr};
  Owned<OrtAllocator> allocator_{nullptr, nullptr};
  Bindings inputs_, outputs_;
};

}  // namespace

Result<LoadedOnnx> load_onnx(const OnnxRuntime& runtime, const LoadOnnx& request,
                             std::unique_ptr<Executor>& executor) {
  EW_TRY(pin_threads(request.threads, request.cores));
  auto session = std::make_unique<OnnxSession>(runtime, request);
  LoadedOnnx loaded = EW_TRY(session->load(request));
  executor = std::move(session);
  return loaded;
}

}  // namespace edgewise::runner
