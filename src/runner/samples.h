// The two ends of a run on any engine: stored samples become inputs, and outputs become a reply.
#pragma once

#include "runner/messages.h"

namespace edgewise::runner {

// Checks a stored file's hash. A failure is transient, since the host will send the file again.
Result<void> check_stored(const Descriptor& file, const Hash& key);

class StoredSamples {
 public:
  static Result<StoredSamples> open(const Samples& samples, const Descriptor& file,
                                    const std::vector<Port>& inputs);

  // `inference` must be below Samples::inferences().
  void fill(int64_t inference, size_t index, std::span<std::byte> input) const {
    input_writer_.fill(bytes_.bytes().subspan(inference * batch_ * input_writer_.sample_bytes()), index,
                       input);
  }

 private:
  FileBytes bytes_;
  InputWriter input_writer_;
  int64_t batch_ = 1;
};

// Fills a benchmark's input with seeded noise.
void fill_with_noise(std::span<std::byte> input, DType dtype);

class OutputCollector {
 public:
  static Result<OutputCollector> create(const std::vector<Port>& outputs, const OutputSelection& wanted,
                                        int64_t samples, int64_t batch);

  // Takes the next inference's outputs. Each must have its port's size.
  void add(std::span<const std::span<const std::byte>> outputs);
  Outputs finish() { return std::move(reply_); }

 private:
  void select(std::span<const std::span<const std::byte>> outputs);

  std::vector<Port> ports_;
  OutputSelection wanted_;
  int64_t samples_ = 0, batch_ = 1, inferences_ = 0;
  Outputs reply_;
};

}  // namespace edgewise::runner
