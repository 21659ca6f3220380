// What a model is scored as.
#pragma once

#include "evaluation/inference/inference.h"
#include "evaluation/metrics/decoder.h"
#include "evaluation/tasks/evaluation.h"

namespace edgewise {

struct TaskOptions {
  std::string scores;      // a classifier's output, where it has several
  DecoderOptions decoder;  // with a name, the model is a detector
  ClassMapping mapping;
};

class Task {
 public:
  virtual ~Task() = default;

  // Refuses a model that cannot be scored on this data. The supply must outlive the task.
  static Result<std::unique_ptr<Task>> of(const std::vector<Port>& outputs, const DataLoader& loader,
                                          const TaskOptions& options);

  virtual const Decoder* decoder() const { return nullptr; }
  // Digests do not depend on the labels, so the same ones can be scored under several mappings.
  virtual InferenceJob inference_job(const Artifact& artifact) const = 0;
  virtual Result<Evaluation> score(const Predictions& fed, const ClassMapping& mapping) const = 0;
  // The mappings that someone may have meant in place of the evaluation's.
  virtual std::vector<ClassMapping> other_mappings(const Evaluation& evaluation) const = 0;
};

Result<std::unique_ptr<Task>> classifier_task(const std::vector<Port>& outputs, const DataLoader& loader,
                                              const TaskOptions& options);
Result<std::unique_ptr<Task>> detector_task(const std::vector<Port>& outputs, const DataLoader& loader,
                                            const TaskOptions& options);

// Digests are plain values, one after another.
template <class T>
void append_to_digest(Bytes& digest, std::span<const T> values) {
  digest.insert(digest.end(), std::as_bytes(values).begin(), std::as_bytes(values).end());
}
template <class T>
void take_from_digest(std::span<const std::byte>& digest, std::span<T> values) {
  std::copy_n(digest.begin(), values.size_bytes(), std::as_writable_bytes(values).begin());
  digest = digest.subspan(values.size_bytes());
}

}  // namespace edgewise
