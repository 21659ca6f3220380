// From a decoded image to the pixels that a model sees. Normalisation follows
// (engine/pipeline/pixels.h).
#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "base/file.h"
#include "engine/pipeline/pixels.h"
#include "host/image/resize.h"

namespace edgewise {

enum class Fit { kCrop, kStretch, kLetterbox, kSquash };
enum class Anchor { kCenter, kTopLeft };
enum class Rounding { kDown, kNearest };

inline std::span<const std::string_view> names_of(Fit /*unused*/) {
  static constexpr std::string_view kNames[] = {"crop", "stretch", "letterbox", "squash"};
  return kNames;
}
inline std::span<const std::string_view> names_of(Anchor /*unused*/) {
  static constexpr std::string_view kNames[] = {"center", "top-left"};
  return kNames;
}
inline std::span<const std::string_view> names_of(Rounding /*unused*/) {
  static constexpr std::string_view kNames[] = {"down", "nearest"};
  return kNames;
}

// What the user asked for, unchecked: each member is the flag of that name. Empty leaves it to the preset.
struct PreprocessOptions {
  std::string preset;  // --preprocess: a name or a file
  std::optional<int64_t> resize;
  // --mean and --std: one value, or one for each channel in the model's order. They are on the preset's
  // scale: 0..1 for imagenet, inception and unit, and 0..255 for caffe and raw.
  std::vector<float> mean, deviation;
  std::optional<bool> bgr;
  std::string fit;
  std::optional<int64_t> pad;
  std::string anchor;
  std::string interpolation;
  std::string rounding;
  std::optional<bool> exif;

  // These options, with `defaults` for those that are not set.
  PreprocessOptions over(const PreprocessOptions& defaults) const;
  bool operator==(const PreprocessOptions&) const = default;
};

// The transform from an image to the model's input, after a crop or a letterbox: input = image * scale +
// offset, in pixels.
struct ImageTransform {
  int64_t width = 0, height = 0;  // of the image
  double x_scale = 1, y_scale = 1, x_offset = 0, y_offset = 0;
};

// Everything that decides a model's input, with nothing left to a default. Results record it.
struct Preprocess {
  std::string preset;
  int64_t height = 0, width = 0, channels = 0;
  Fit fit = Fit::kStretch;
  int64_t resize = 0;  // the short side before a crop or a squash; 0 for the other fits
  int64_t pad = 0;     // the pixel value around a letterbox
  Anchor anchor = Anchor::kCenter;
  Interpolation interpolation = Interpolation::kBilinear;
  Rounding rounding = Rounding::kDown;  // of a crop's offset and a letterbox's size
  bool exif = false;                    // EXIF rotation is applied first
  Normalization normalization;

  // In order of precedence: flags, a file, `defaults` (a detection decoder's), and the preset.
  static Result<Preprocess> resolve(const PreprocessOptions& options, const ImageInput& input,
                                    const PreprocessOptions& defaults = {});

  int64_t image_bytes() const { return height * width * channels; }
  // Fills `pixels` with rows of gray or interleaved RGB, at the image's depth: image_bytes() of them, or
  // twice that for 16 bits. Normalization applies `bgr`.
  ImageTransform apply(const Image& image, std::span<uint8_t> pixels) const;
  // Whether the settings assume pixels of 0..255. Only a plain `raw` does not.
  bool assumes_8_bit_range() const;
  // One line that holds every member, for people and for cache keys.
  std::string describe() const;
};

std::vector<std::string_view> preprocess_presets();
bool is_preprocess_preset(std::string_view name);

// Reads our own YAML, a result that records its preprocessing, timm's config.json, or Hugging Face's
// preprocessor_config.json. Errors name the file.
Result<PreprocessOptions> read_preprocess_file(const Path& path, const ImageInput& input);

}  // namespace edgewise
