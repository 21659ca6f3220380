#include "engine/pipeline/pixels.h"

namespace edgewise {
namespace {

bool is_channel_count(int64_t size) { return size == 1 || size == 3; }

template <class T>
void write_pixels(const ImageInput& image, bool bgr, const uint8_t* pixels, const T* table, T* input) {
  const int64_t area = image.height * image.width;
  if (image.channels_last && image.channels == 3) {
    const int first = bgr ? 2 : 0;
    for (const uint8_t* end = pixels + 3 * area; pixels != end; pixels += 3, input += 3) {
      input[0] = table[pixels[first]];
      input[1] = table[256 + pixels[1]];
      input[2] = table[512 + pixels[2 - first]];
    }
    return;
  }
  for (int64_t channel = 0; channel < image.channels; ++channel, table += 256) {
    const uint8_t* from = pixels + (bgr ? image.channels - 1 - channel : channel);
    T* to = input + channel * area;
    for (int64_t i = 0; i < area; ++i) to[i] = table[from[i * image.channels]];
  }
}

}  // namespace

Result<ImageInput> ImageInput::of(const Port& input) {
  const Shape& s = input.type.shape;
  if (s.size() == 4 && input.type.elements() > 0 && input.type.dtype != DType::kBool) {
    if (is_channel_count(s[1])) return ImageInput{s[0], s[2], s[3], s[1], false};
    if (is_channel_count(s[3])) return ImageInput{s[0], s[1], s[2], s[3], true};
  }
  return invalid("input '{}' is {}, which is not an image", input.name, input.type)
      .hint("images need an input of NxCxHxW or NxHxWxC with 1 or 3 channels");
}

Result<PixelNormalizer> PixelNormalizer::create(const Port& input, const Normalization& normalization) {
  PixelNormalizer normalizer;
  normalizer.image_ = EW_TRY(ImageInput::of(input));
  normalizer.bgr_ = normalization.bgr;
  std::vector<float> values;
  for (int64_t channel = 0; channel < normalizer.image_.channels; ++channel) {
    for (int pixel = 0; pixel < 256; ++pixel)
      values.push_back(normalization.apply(static_cast<float>(pixel), channel));
  }
  normalizer.table_ = Tensor::list(values).converted(input.type.dtype);
  if (!is_float(input.type.dtype) && normalizer.table_.to_vector<float>() != values) {
    return invalid("input '{}' is {}, which cannot hold the normalised pixels", input.name, input.type.dtype)
        .hint("use --preprocess raw, with a whole --mean if it needs one");
  }
  return normalizer;
}

void PixelNormalizer::write(std::span<const uint8_t> pixels, int64_t slot, std::span<std::byte> input) const {
  assert(std::ssize(pixels) == image_.image_bytes() && slot < image_.batch);
  with_storage_type(table_.dtype(), [&](auto zero) {
    using T = decltype(zero);
    write_pixels(image_, bgr_, pixels.data(), table_.values<T>().data(),
                 reinterpret_cast<T*>(input.data()) + slot * image_.image_bytes());
  });
}

}  // namespace edgewise
