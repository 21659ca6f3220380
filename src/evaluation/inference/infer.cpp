#include "evaluation/inference/infer.h"

#include <algorithm>

namespace edgewise {
namespace {

void append_elements(Bytes& elements, std::span<const Tensor> tensors) {
  for (const Tensor& tensor : tensors)
    elements.insert(elements.end(), tensor.bytes().begin(), tensor.bytes().end());
}

// Enough for the cost of a request not to matter.
int64_t inferences_in_request(const Artifact& artifact) {
  constexpr int64_t kRequestBytes = 8 << 20, kMaxInferences = 128;
  int64_t bytes = 1;
  for (const std::vector<Port>* ports : {&artifact.inputs, &artifact.outputs}) {
    for (const Port& port : *ports) bytes += port.type.bytes();
  }
  return std::clamp<int64_t>(kRequestBytes / bytes, 1, kMaxInferences);
}

// Each of the reply's tensors has a row for each inference.
std::vector<Tensor> outputs_in_row(const runner::Outputs& reply, int64_t row,
                                   const std::vector<Port>& ports) {
  std::vector<Tensor> outputs;
  for (size_t i = 0; i < ports.size(); ++i) {
    const std::span<std::byte> bytes = outputs.emplace_back(ports[i].type).bytes();
    std::ranges::copy(reply.tensors[i].bytes().subspan(row * bytes.size(), bytes.size()), bytes.begin());
  }
  return outputs;
}

}  // namespace

Result<std::vector<Tensor>> infer(const Target& target, const Artifact& artifact,
                                  std::span<const Tensor> inputs) {
  Bytes elements;
  append_elements(elements, inputs);
  const Blob sample(Blob::Kind::kSamples, elements);
  std::vector<Tensor> outputs = EW_TRY(target.device->with_session(
      Access::kShared, [&](const DeviceSession& session) -> Result<std::vector<Tensor>> {
        const std::unique_ptr<Engine> engine = EW_TRY(target.load(artifact, session));
        EW_TRY(session.link.store(sample));
        return EW_TRY(engine->start({sample.key}, elements, {.keeps_shapes = artifact.has_dynamic_outputs})())
            .tensors;
      }));
  for (size_t i = 0; i < outputs.size() && !artifact.has_dynamic_outputs; ++i)
    outputs[i] = outputs[i].reshaped(artifact.outputs[i].type.shape);
  return outputs;
}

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
      for (int64_t row = 0; row < std::ssize(inputs); ++row)
        append_elements(elements, inputs[row] = EW_TRY(load(done + row)));
      const Blob samples(Blob::Kind::kSamples, elements);
      EW_TRY(session.link.store(samples));
      const runner::Outputs reply = EW_TRY(engine->start({samples.key, std::ssize(inputs)}, elements, {})());
      for (int64_t row = 0; row < std::ssize(inputs); ++row, ++done)
        EW_TRY(take(inputs[row], outputs_in_row(reply, row, artifact.outputs)));
      session.progress_counter.advance();
    }
    return {};
  });
}

}  // namespace edgewise
