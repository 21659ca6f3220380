#include "evaluation/data/preprocess.h"

#include <algorithm>
#include <cmath>

#include "base/text.h"

namespace edgewise {
namespace {

struct Preset {
  std::string_view name;
  Fit fit;
  Normalization normalization;
};

constexpr Preset kPresets[] = {
    {"imagenet", Fit::kCrop, {255, {0.485f, 0.456f, 0.406f}, {0.229f, 0.224f, 0.225f}}},
    {"inception", Fit::kCrop, {255, {0.5f, 0.5f, 0.5f}, {0.5f, 0.5f, 0.5f}}},  // x / 127.5 - 1, to the bit
    {"caffe", Fit::kCrop, {1, {103.939f, 116.779f, 123.68f}, {1, 1, 1}, true}},
    {"unit", Fit::kStretch, {255}},
    {"raw", Fit::kStretch, {1}},
};

Result<const Preset*> find_preset(std::string_view name) {
  for (const Preset& preset : kPresets) {
    if (preset.name == name) return &preset;
  }
  const Error error = name.empty() ? invalid("a model's file does not say how its images are prepared")
                                   : invalid("unknown preprocessing '{}'", name);
  return error.hint("set --preprocess to a file, or to one of {}", join(preprocess_presets()))
      .about("preprocess");
}

// Leaves `value` as it is where the flag was not given.
template <class Enum>
Result<void> parse_choice(std::string_view flag, std::string_view text, Enum& value) {
  if (text.empty() || parse_name(text, value)) return {};
  return invalid("unknown --{} '{}'", flag, text).hint("choose one of {}", join(names_of(value))).about(flag);
}

Result<void> set_per_channel(std::string_view flag, const std::vector<float>& given, int64_t channels,
                             std::array<float, 3>& values) {
  if (given.size() == 3) {
    std::copy_n(given.begin(), 3, values.begin());
  } else if (given.size() == 1) {
    values.fill(given[0]);
  } else if (!given.empty()) {
    return invalid("--{} has {} values", flag, given.size()).hint("give one, or one for each channel");
  }
  if (!std::all_of(values.begin(), values.end(), [](float value) { return std::isfinite(value); })) {
    return invalid("--{} must be finite", flag);
  }
  if (channels == 1 && (values[0] != values[1] || values[0] != values[2])) {
    return invalid("the model takes gray images, but --{} differs by colour ({})", flag,
                   fmt::join(values, ", "))
        .hint("give one value each for --mean and --std, or use --preprocess unit, inception or raw");
  }
  return {};
}

// A mean or std on the wrong scale would silently cost most of the accuracy.
Result<void> check_scale(const Preset& preset, const Normalization& chosen) {
  const float mean = *std::max_element(chosen.mean.begin(), chosen.mean.end());
  const float deviation = *std::max_element(chosen.deviation.begin(), chosen.deviation.end());
  if (chosen.divisor == 255 && std::max(mean, deviation) > 1) {
    return invalid("--preprocess {} takes --mean and --std on a scale of 0..1, but got {}", preset.name,
                   std::max(mean, deviation))
        .hint("divide them by 255, or use --preprocess raw --fit {}", name_of(preset.fit))
        .about(mean > 1 ? "mean" : "std");
  }
  if (chosen.divisor == 1 && ((mean > 0 && mean < 1) || deviation < 1)) {
    return invalid("--preprocess {} takes --mean and --std on a scale of 0..255, but got {}", preset.name,
                   deviation < 1 ? deviation : mean)
        .hint("multiply them by 255, or use --preprocess unit --fit {}", name_of(preset.fit))
        .about(deviation < 1 ? "std" : "mean");
  }
  return {};
}

Result<Normalization> choose_normalization(const Preset& preset, const PreprocessOptions& options,
                                           int64_t channels) {
  Normalization chosen = preset.normalization;
  chosen.bgr = channels == 3 && options.bgr.value_or(chosen.bgr);
  if (chosen.bgr != preset.normalization.bgr) {  // a preset's values stay with their colours
    std::swap(chosen.mean[0], chosen.mean[2]);
    std::swap(chosen.deviation[0], chosen.deviation[2]);
  }
  EW_TRY(set_per_channel("mean", options.mean, channels, chosen.mean).about("mean"));
  EW_TRY(set_per_channel("std", options.deviation, channels, chosen.deviation).about("std"));
  if (*std::min_element(chosen.deviation.begin(), chosen.deviation.end()) <= 0) {
    return invalid("--std must be above 0, since pixels are divided by it").about("std");
  }
  EW_TRY(check_scale(preset, chosen));
  return chosen;
}

Result<int64_t> choose_resize(const Preset& preset, const PreprocessOptions& options,
                              const Preprocess& chosen) {
  if (chosen.fit != Fit::kCrop && chosen.fit != Fit::kSquash) {
    if (!options.resize) return 0;
    return invalid("--resize has no meaning with --fit {}", name_of(chosen.fit))
        .hint("leave one of them out");
  }
  const int64_t side = std::min(chosen.height, chosen.width);
  if (!options.resize) return preset.fit == Fit::kCrop ? side * 8 / 7 : side;  // side / 0.875, rounded down
  if (*options.resize < side) {
    return invalid("--resize {} is smaller than the model's input of {}x{}", *options.resize, chosen.width,
                   chosen.height)
        .hint("give at least {}", side);
  }
  if (*options.resize > kMaxImageSide) return invalid("--resize must be at most {}", kMaxImageSide);
  return *options.resize;
}

Result<int64_t> choose_pad(const PreprocessOptions& options, Fit fit) {
  if (!options.pad) return 0;
  if (fit != Fit::kLetterbox) return invalid("--pad is for a letterbox").hint("add --fit letterbox");
  if (*options.pad < 0 || *options.pad > 255) {
    return invalid("--pad {} is not a pixel value", *options.pad).hint("give 0 to 255");
  }
  return *options.pad;
}

struct ImageSize {
  int64_t height, width;
};

// Ties go to the even number, as in Python.
int64_t divide(int64_t a, int64_t b, Rounding rounding) {
  return rounding == Rounding::kDown ? a / b : std::llrint(static_cast<double>(a) / b);
}

// The size of the whole image after resizing, before anything is cut off or padded.
ImageSize resized_size(const Preprocess& preprocess, const Image& image) {
  ImageSize frame{preprocess.height, preprocess.width};
  if (preprocess.resize > 0) {
    const int64_t side = std::min(frame.height, frame.width);
    frame = {frame.height * preprocess.resize / side, frame.width * preprocess.resize / side};
  }
  if (preprocess.fit == Fit::kStretch || preprocess.fit == Fit::kSquash) return frame;
  // The image covers the frame for a crop, and lies inside it for a letterbox.
  const bool crops = preprocess.fit == Fit::kCrop,
             wider = image.width * frame.height > frame.width * image.height;
  const auto scaled = [&](int64_t length, int64_t to, int64_t from) {
    return std::max<int64_t>(divide(length * to, from, crops ? Rounding::kDown : preprocess.rounding), 1);
  };
  if (wider == crops) return {frame.height, scaled(image.width, frame.height, image.height)};
  return {scaled(image.height, frame.width, image.width), frame.width};
}

bool names_a_file(const std::string& preset) {
  return !is_preprocess_preset(preset) &&
         (preset.find_first_of("./") != std::string::npos || is_file(preset));
}

}  // namespace

PreprocessOptions PreprocessOptions::over(const PreprocessOptions& defaults) const {
  PreprocessOptions all = *this;
  const auto fill = [&](auto member) {
    if (all.*member == PreprocessOptions{}.*member) all.*member = defaults.*member;
  };
  using Options = PreprocessOptions;
  // A resize and a pad belong to their fit.
  const bool resizes = defaults.fit == name_of(Fit::kCrop) || defaults.fit == name_of(Fit::kSquash);
  if (!resize || resizes) fill(&Options::fit);
  if (all.fit == defaults.fit) {
    fill(&Options::resize);
    fill(&Options::pad);
    fill(&Options::anchor);
  }
  for (const auto member : {&Options::preset, &Options::interpolation, &Options::rounding}) fill(member);
  for (const auto member : {&Options::bgr, &Options::exif}) fill(member);
  for (const auto member : {&Options::mean, &Options::deviation}) {
    if (!(all.*member).empty()) continue;
    all.*member = defaults.*member;
    if (all.bgr != defaults.bgr && defaults.bgr)
      std::ranges::reverse(all.*member);  // values stay with their colours
  }
  return all;
}

Result<Preprocess> Preprocess::resolve(const PreprocessOptions& given, const ImageInput& input,
                                       const PreprocessOptions& defaults) {
  PreprocessOptions options = given;
  if (names_a_file(given.preset)) {
    const PreprocessOptions file = EW_TRY(read_preprocess_file(given.preset, input).about("preprocess"));
    options.preset.clear();
    options = options.over(file);
  }
  options = options.over(defaults);
  if (std::max(input.height, input.width) > kMaxImageSide) {
    return unsupported("the model's input is more than {} pixels on a side", kMaxImageSide);
  }
  const Preset& preset = *EW_TRY(find_preset(options.preset));
  Preprocess chosen{options.preset, input.height, input.width, input.channels};
  chosen.fit = options.resize ? Fit::kCrop : preset.fit;
  EW_TRY(parse_choice("fit", options.fit, chosen.fit));
  EW_TRY(parse_choice("anchor", options.anchor == "centre" ? "center" : options.anchor, chosen.anchor));
  EW_TRY(parse_choice("interpolation", options.interpolation, chosen.interpolation));
  EW_TRY(parse_choice("rounding", options.rounding, chosen.rounding));
  chosen.exif = options.exif.value_or(false);
  chosen.resize = EW_TRY(choose_resize(preset, options, chosen).about("resize"));
  chosen.pad = EW_TRY(choose_pad(options, chosen.fit).about("pad"));
  chosen.normalization = EW_TRY(choose_normalization(preset, options, input.channels));
  return chosen;
}

ImageTransform Preprocess::apply(const Image& image, std::span<uint8_t> pixels) const {
  assert(std::ssize(pixels) == image_bytes() * (image.is_16_bit() ? 2 : 1));
  if (exif && image.orientation != 1) return apply(upright(image), pixels);
  // Colour turns gray before the resize, as in a Pillow script. The other way round, the order does not
  // change the result, and one channel is quicker.
  if (image.channels > channels) return apply(with_channels(image, channels), pixels);

  const auto offset = [this](int64_t slack, Rounding half) {
    return anchor == Anchor::kCenter && slack > 0 ? divide(slack, 2, half) : 0;
  };
  const ImageSize size = resized_size(*this, image);
  const ResizeAxis rows{size.height, offset(size.height - height, rounding), std::min(size.height, height)};
  const ResizeAxis columns{size.width, offset(size.width - width, rounding), std::min(size.width, width)};
  Image part = edgewise::resize(image, rows, columns, interpolation);
  if (part.channels != channels) part = with_channels(part, channels);

  if (fit == Fit::kLetterbox && image.is_16_bit()) {
    const auto value = static_cast<uint16_t>((pad * image.white + 127) / 255);
    for (size_t i = 0; i < pixels.size(); i += sizeof value) std::memcpy(&pixels[i], &value, sizeof value);
  } else if (fit == Fit::kLetterbox) {
    std::fill(pixels.begin(), pixels.end(), pad);
  }
  const int64_t top = offset(height - part.height, Rounding::kDown),
                left = offset(width - part.width, Rounding::kDown);
  for (int64_t y = 0; y < part.height; ++y)
    std::copy_n(part.row(y), part.row_bytes(), &pixels[((top + y) * width + left) * part.pixel_bytes()]);
  return {image.width,
          image.height,
          static_cast<double>(size.width) / image.width,
          static_cast<double>(size.height) / image.height,
          static_cast<double>(left - columns.first),
          static_cast<double>(top - rows.first)};
}

bool Preprocess::assumes_8_bit_range() const {
  const float largest =
      std::max(std::ranges::max(normalization.mean), std::ranges::max(normalization.deviation));
  return preset != "raw" || pad != 0 || (largest > 1 && largest <= 255);
}

std::string Preprocess::describe() const {
  std::string placing = fmt::format("{} to {}x{}", name_of(fit), width, height);
  if (fit != Fit::kStretch) placing += fmt::format(" at {}", name_of(anchor));
  if (resize > 0) placing = fmt::format("resize to {}, {}", resize, placing);
  if (rounding == Rounding::kNearest) placing += ", rounding to nearest";
  if (exif) placing = "turn by EXIF, " + placing;
  if (fit == Fit::kLetterbox) placing += fmt::format(", pad with {}", pad);
  const char* colours = normalization.bgr ? "BGR" : "RGB";
  return fmt::format("{}: {}, {}, {}, (x / {} - [{}]) / [{}]", preset, placing, name_of(interpolation),
                     channels == 1 ? "gray" : colours, normalization.divisor,
                     fmt::join(std::span(normalization.mean).first(channels), ", "),
                     fmt::join(std::span(normalization.deviation).first(channels), ", "));
}

bool is_preprocess_preset(std::string_view name) { return find_preset(name).ok(); }

std::vector<std::string_view> preprocess_presets() {
  std::vector<std::string_view> names;
  for (const Preset& preset : kPresets) names.push_back(preset.name);
  return names;
}

}  // namespace edgewise
