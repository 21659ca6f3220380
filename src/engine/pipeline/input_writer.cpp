#include "engine/pipeline/input_writer.h"

#include <algorithm>

namespace edgewise {

Result<InputWriter> InputWriter::create(const std::vector<Port>& inputs, const SampleLayout& layout) {
  InputWriter input_writer;
  input_writer.batch_ = layout.batch;
  if (layout.normalization) {
    if (inputs.size() != 1) return invalid("images need a model with one input");
    input_writer.normalizer_ = EW_TRY(PixelNormalizer::create(inputs[0], *layout.normalization));
    if (input_writer.normalizer_->image().batch != layout.batch)
      return invalid("input '{}' does not take {} images", inputs[0].name, layout.batch);
    input_writer.starts_.push_back(input_writer.normalizer_->image().image_bytes());
    return input_writer;
  }
  for (const Port& input : inputs) {
    if (layout.batch < 1 || input.type.elements() % layout.batch != 0)
      return invalid("input '{}' does not take {} samples", input.name, layout.batch);
    input_writer.starts_.push_back(input_writer.starts_.back() + input.type.bytes() / layout.batch);
  }
  return input_writer;
}

void InputWriter::fill(std::span<const std::byte> samples, size_t index, std::span<std::byte> input) const {
  const int64_t share = starts_[index + 1] - starts_[index];
  for (int64_t slot = 0; slot < batch_ && share > 0; ++slot) {
    const int64_t start = std::min<int64_t>(slot * sample_bytes(), std::ssize(samples) - sample_bytes());
    const std::byte* from = samples.data() + start + starts_[index];
    if (normalizer_) {
      normalizer_->write(std::span(reinterpret_cast<const uint8_t*>(from), share), slot, input);
    } else {
      std::copy_n(from, share, input.data() + slot * share);
    }
  }
}

}  // namespace edgewise
