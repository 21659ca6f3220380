#include "evaluation/data/batch.h"

#include <algorithm>
#include <cmath>
#include <utility>

namespace edgewise {
namespace {

// Boxes that were drawn on an image of another size, or in another orientation, would be scored wrongly.
Result<void> check_size(const ImageTransform& transform, const AnnotatedImage& annotated) {
  if (annotated.width == 0 || (transform.width == annotated.width && transform.height == annotated.height))
    return {};
  return invalid("is {}x{}, but its annotations are for {}x{}", transform.width, transform.height,
                 annotated.width, annotated.height)
      .hint("use the images that were annotated");
}

// Tools differ on whether they apply EXIF rotation before boxes are drawn. For a rotation of 90 degrees, the
// size in the annotations shows which was done.
Preprocess oriented_as_annotated(Preprocess preprocess, const Image& image, const AnnotatedImage& annotated) {
  if (image.orientation > 4 && annotated.width != annotated.height)
    preprocess.exif = annotated.width != image.width;
  return preprocess;
}

// One image as an input tensor, by the arithmetic that PixelNormalizer applies to 8-bit pixels.
Bytes normalized(const Image& image, const InputSpec& input_spec) {
  const DType dtype = input_spec.inputs[0].type.dtype;
  const ImageInput form = ImageInput::of(input_spec.inputs[0]).take();
  const Normalization& normalization = input_spec.preprocess->normalization;
  const double scale = input_spec.keeps_16_bit_range ? 1 : 255.0 / image.white;
  const int64_t area = image.height * image.width, channels = image.channels;
  std::vector<float> values(image.values());
  for (int64_t c = 0; c < channels; ++c) {
    for (int64_t i = 0; i < area; ++i) {
      const auto pixel =
          static_cast<float>(scale * image.at(i * channels + (normalization.bgr ? channels - 1 - c : c)));
      values[form.channels_last ? i * channels + c : c * area + i] = normalization.apply(pixel, c);
    }
  }
  if (!is_float(dtype)) std::ranges::transform(values, values.begin(), [](float x) { return std::round(x); });
  Bytes tensor(values.size() * size_of(dtype));
  convert(values.data(), DType::kFloat32, tensor.data(), dtype, std::ssize(values));
  return tensor;
}

struct LoadedSample {
  ImageTransform transform;
  Bytes tensor;  // of a 16-bit image, in place of its slot
};

Result<LoadedSample> load_sample(const Dataset& dataset, int64_t index, const InputSpec& input_spec,
                                 std::span<std::byte> slot) {
  const Sample sample = EW_TRY(dataset.load(index));
  if (const auto* elements = std::get_if<Bytes>(&sample)) {
    assert(elements->size() == slot.size());
    std::copy(elements->begin(), elements->end(), slot.begin());
    return LoadedSample{};
  }
  const auto& image = std::get<Image>(sample);
  const AnnotatedImage unknown{},
      &annotated = dataset.ground_truth.images.empty() ? unknown : dataset.ground_truth.images[index];
  const Preprocess preprocess = oriented_as_annotated(*input_spec.preprocess, image, annotated);
  LoadedSample loaded;
  if (image.is_16_bit()) {
    Image fitted = Image::of_size(preprocess.height, preprocess.width, preprocess.channels, image.white);
    loaded.transform = preprocess.apply(image, fitted.pixels);
    loaded.tensor = normalized(fitted, input_spec);
  } else {
    loaded.transform = preprocess.apply(image, {reinterpret_cast<uint8_t*>(slot.data()), slot.size()});
  }
  EW_TRY(check_size(loaded.transform, annotated).within("{}", dataset.name(index)));
  return loaded;
}

// `tensors` has an element for each image of the batch, which is empty unless the image has 16 bits.
void convert_to_tensors(SampleBatch& batch, std::vector<Bytes> tensors, const InputSpec& input_spec) {
  const Bytes pixels = std::exchange(batch.bytes, {});
  const Preprocess& preprocess = *input_spec.preprocess;
  Image image = Image::of_size(preprocess.height, preprocess.width, preprocess.channels);
  for (size_t i = 0; i < tensors.size(); ++i) {
    if (tensors[i].empty()) {
      std::memcpy(image.pixels.data(), &pixels[i * image.pixels.size()], image.pixels.size());
      tensors[i] = normalized(image, input_spec);
    }
    batch.bytes.insert(batch.bytes.end(), tensors[i].begin(), tensors[i].end());
  }
  batch.layout.normalization.reset();
}

}  // namespace

SampleLayout InputSpec::layout() const {
  return {batch, preprocess ? std::optional(preprocess->normalization) : std::nullopt};
}

int64_t InputSpec::sample_bytes() const {
  if (preprocess) return preprocess->image_bytes();
  int64_t bytes = 0;
  for (const Port& input : inputs) bytes += input.type.bytes() / batch;
  return bytes;
}

std::string InputSpec::describe() const {
  std::string text = preprocess ? preprocess->describe() : "none; the tensors go in as they are";
  if (keeps_16_bit_range) text += "; 16-bit values as they are stored";
  if (!class_names.empty())
    text += fmt::format("; the model's classes are {:?}", fmt::join(class_names, ", "));
  return text;
}

SampleBatch load_batch(const Dataset& dataset, int64_t first, int64_t count, const InputSpec& input_spec,
                       ThreadPool& pool) {
  count = std::max<int64_t>(std::min(count, dataset.size() - first), 0);
  const int64_t bytes = input_spec.sample_bytes();
  SampleBatch batch{Bytes(count * bytes), input_spec.layout()};
  const auto slot = [&](int64_t i) { return std::span(batch.bytes).subspan(i * bytes, bytes); };
  std::vector<Result<LoadedSample>> loaded(count, LoadedSample{});
  pool.for_each(count, [&](int64_t i, int /*thread*/) {
    loaded[i] = load_sample(dataset, first + i, input_spec, slot(i));
  });

  // Close the gaps that unreadable samples left.
  std::vector<Bytes> tensors;
  for (int64_t i = 0; i < count; ++i) {
    if (!loaded[i].ok()) {
      batch.skipped.push_back({first + i, loaded[i].error()});
      continue;
    }
    if (batch.size() != i) std::copy_n(slot(i).begin(), bytes, slot(batch.size()).begin());
    batch.indices.push_back(first + i);
    batch.transforms.push_back(loaded[i]->transform);
    tensors.push_back(loaded[i].take().tensor);
  }
  batch.bytes.resize(batch.size() * bytes);
  if (!std::ranges::all_of(tensors, &Bytes::empty)) convert_to_tensors(batch, std::move(tensors), input_spec);
  return batch;
}

Result<std::vector<Tensor>> inputs_from(const SampleBatch& batch, const InputSpec& input_spec) {
  assert(batch.size() > 0);
  const InputWriter input_writer = EW_TRY(InputWriter::create(input_spec.inputs, batch.layout));
  std::vector<Tensor> inputs;
  for (const Port& input : input_spec.inputs) {
    inputs.emplace_back(input.type);
    input_writer.fill(batch.bytes, inputs.size() - 1, inputs.back().bytes());
  }
  return inputs;
}

}  // namespace edgewise
