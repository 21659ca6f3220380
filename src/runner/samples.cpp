#include "runner/samples.h"

#include <random>

namespace edgewise::runner {

Result<void> check_stored(const Descriptor& file, const Hash& key) {
  if (Hash::of_file(file) == key) return {};
  return device_failure("a file stored on the device is damaged").hint("check its disk").transient();
}

Result<StoredSamples> StoredSamples::open(const Samples& samples, const Descriptor& file,
                                          const std::vector<Port>& inputs) {
  EW_TRY(check_stored(file, samples.key));
  StoredSamples stored;
  stored.bytes_ = EW_TRY(FileBytes::map(file));
  stored.input_writer_ = EW_TRY(InputWriter::create(inputs, samples.layout));
  stored.batch_ = samples.layout.batch;
  const int64_t each = stored.input_writer_.sample_bytes(), size = std::ssize(stored.bytes_.bytes());
  if (saturating_multiply(samples.count, each) == size) return stored;
  return invalid("expected {} samples of {} bytes, got {} bytes", samples.count, each, size);
}

// Floats and bytes get noise, to resemble real data. Wider integers are usually indices or lengths, for which
// zero is the only safe value.
void fill_with_noise(std::span<std::byte> input, DType dtype) {
  std::minstd_rand random(1);
  const int64_t size = size_of(dtype);
  for (size_t offset = 0; offset < input.size(); offset += size) {
    const auto random_byte = static_cast<float>(random() % 256);
    float value = 0;
    if (is_float(dtype)) value = (random_byte - 127.5f) / 128;
    if (size == 1) value = random_byte;
    convert(&value, DType::kFloat32, &input[offset], dtype, 1);
  }
}

Result<OutputCollector> OutputCollector::create(const std::vector<Port>& outputs,
                                                const OutputSelection& wanted, int64_t samples,
                                                int64_t batch) {
  if (wanted.top_k) EW_TRY(wanted.top_k->check(outputs, batch));
  OutputCollector collector;
  std::tie(collector.ports_, collector.wanted_, collector.samples_, collector.batch_) =
      std::tie(outputs, wanted, samples, batch);
  for (const TensorType& type : EW_TRY(reply_types(outputs, wanted, divide_up(samples, batch))))
    collector.reply_.tensors.emplace_back(type);
  return collector;
}

void OutputCollector::add(std::span<const std::span<const std::byte>> outputs) {
  if (wanted_.top_k) select(outputs);
  auto tensor = reply_.tensors.begin();
  for (size_t i = 0; i < outputs.size(); ++i) {
    const std::span<const std::byte> row = outputs[i];
    if (wanted_.includes(i))
      std::copy(row.begin(), row.end(), (tensor++)->bytes().data() + inferences_ * row.size());
  }
  ++inferences_;
}

void OutputCollector::select(std::span<const std::span<const std::byte>> outputs) {
  std::vector<Tensor> widened;
  std::vector<std::span<const float>> whole;
  for (const Port& output : ports_) {
    const std::byte* elements = outputs[whole.size()].data();
    if (output.type.dtype != DType::kFloat32) {
      std::byte* copy = widened.emplace_back(TensorType{DType::kFloat32, output.type.shape}).bytes().data();
      convert(elements, output.type.dtype, copy, DType::kFloat32, output.type.elements());
      elements = copy;
    }
    whole.emplace_back(reinterpret_cast<const float*>(elements), output.type.elements());
  }
  for (int64_t slot = 0; slot < std::min(batch_, samples_ - inferences_ * batch_); ++slot) {
    std::vector<std::span<const float>> shares = whole;
    for (std::span<const float>& share : shares) share = share.subspan(slot * (share.size() / batch_));
    reply_.candidates.push_back(wanted_.top_k->select(shares));
  }
}

}  // namespace edgewise::runner
