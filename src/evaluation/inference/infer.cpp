#include "evaluation/inference/infer.h"

#include <algorithm>

namespace edgewise {
namespace {

// Enough for the cost of a request not to matter.
int64_t inferences_in_request(const Artifact& artifact) {
  constexpr int64_t kRequestBytes = 8 << 20, kMaxInferences = 128;
  if (artifact.has_dynamic_outputs) return 1;
  int64_t bytes = 1;
  for (const std::vector<Port>* ports : {&artifact.inputs, &artifact.outputs}) {
    for (const Port& port : *ports) bytes += port.type.bytes();
  }
  return std::clamp<int64_t>(kRequestBytes / bytes, 1, kMaxInferences);
}

// Each of the reply's tensors has a row for each inference, unless its shape is dynamic.
std::vector<Tensor> outputs_in_row(const runner::Outputs& reply, int64_t row, const Artifact& artifact) {
  if (artifact.has_dynamic_outputs) return reply.tensors;
  std::vector<Tensor> outputs;
  for (size_t i = 0; i < artifact.outputs.size(); ++i) {
    const TensorType& type = artifact.outputs[i].type;
    const Tensor& rows = reply.tensors[i];
    if (rows.elements() == type.elements()) {  // a single row needs no copy
      outputs.push_back(rows.reshaped(type.shape));
    } else {
      const std::span<std::byte> bytes = outputs.emplace_back(type).bytes();
      std::copy_n(rows.bytes().data() + row * bytes.size(), bytes.size(), bytes.data());
    }
  }
  return outputs;
}

}  // namespace

Result<void> infer_each(const Target& target, const Artifact& artifact, int64_t inferences,
                        const std::function<Result<std::vector<Tensor>>(int64_t inference)>& load,
                        const std::function<Result<void>(std::span<const Tensor> inputs,
                                                         std::span<const Tensor> outputs)>& take) {
  int64_t done = 0;  // it survives a lost connection
  return target.device->with_session(Access::kShared, [&](const DeviceSession& session) -> Result<void> {
    const std::unique_ptr<Engine> engine = EW_TRY(target.load(artifact, session));
    while (done < inferences) {
      std::vector<std::vector<Tensor>> inputs(std::min(inferences_in_request(artifact), inferences - done));
      Bytes elements;
      for (int64_t row = 0; row < std::ssize(inputs); ++row) {
        inputs[row] = EW_TRY(load(done + row));
        for (const Tensor& input : inputs[row])
          elements.insert(elements.end(), input.bytes().begin(), input.bytes().end());
      }
      const Blob samples(Blob::Kind::kSamples, elements);
      EW_TRY(session.link.store(samples));
      const runner::Outputs reply = EW_TRY(engine->start({samples.key, std::ssize(inputs)}, elements,
                                                         {.keeps_shapes = artifact.has_dynamic_outputs})());
      for (int64_t row = 0; row < std::ssize(inputs); ++row, ++done)
        EW_TRY(take(inputs[row], outputs_in_row(reply, row, artifact)));
      session.progress_counter.advance();
    }
    return {};
  });
}

Result<std::vector<Tensor>> infer(const Target& target, const Artifact& artifact,
                                  std::span<const Tensor> inputs) {
  std::vector<Tensor> outputs;
  const auto load = [&](int64_t /*inference*/) { return std::vector(inputs.begin(), inputs.end()); };
  EW_TRY(infer_each(target, artifact, 1, load,
                    [&](std::span<const Tensor> /*inputs*/, std::span<const Tensor> found) {
                      outputs.assign(found.begin(), found.end());
                      return Result<void>();
                    }));
  return outputs;
}

}  // namespace edgewise
