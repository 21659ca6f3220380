#include <algorithm>
#include <cmath>

#include "base/text.h"
#include "evaluation/data/preprocess.h"
#include "host/text_file.h"
#include "host/yaml_file.h"

namespace edgewise {
namespace {

constexpr std::string_view kPreprocessFormat = "1";
constexpr size_t kMaxPreprocessFileBytes = 16 << 20;  // some hold the names of 21,000 classes

// A mapping's values by key. A missing value is empty. So is a value of the wrong type, which is noted in
// `error` so that the readers below need not check each one.
struct SettingsFile {
  YAML::Node node;
  std::optional<Error>& error;

  SettingsFile operator[](std::string_view key) const { return {member_of(node, key), error}; }
  bool has(std::string_view key) const { return !member_of(node, key).IsNull(); }

  std::nullopt_t refuse(std::string_view key, std::string_view expected) const {
    if (!error) error = on_line_of(member_of(node, key), invalid("'{}' must be {}", key, expected));
    return std::nullopt;
  }
  template <class T>
  std::optional<T> get(std::string_view key, std::string_view expected) const {
    if (!has(key)) return std::nullopt;
    if (T value{}; YAML::convert<T>::decode(member_of(node, key), value)) return value;
    return refuse(key, expected);
  }
  std::optional<bool> flag(std::string_view key) const { return get<bool>(key, "true or false"); }
  std::optional<double> number(std::string_view key) const { return get<double>(key, "a number"); }
  std::string text(std::string_view key) const { return get<std::string>(key, "one word").value_or(""); }
  std::optional<int64_t> whole(std::string_view key) const {
    const std::optional<double> value = number(key);
    if (!value || (*value == std::floor(*value) && std::abs(*value) < 1e9))
      return std::optional<int64_t>(value);
    return refuse(key, "a whole number");
  }

  // One number, or a list.
  std::vector<float> numbers(std::string_view key) const {
    const YAML::Node value = member_of(node, key);
    if (value.IsNull()) return {};
    std::vector<float> all;
    for (const YAML::Node& item :
         value.IsSequence() ? value.as<std::vector<YAML::Node>>() : std::vector{value}) {
      const std::optional<float> parsed = parse_number<float>(item.Scalar());
      if (!parsed) refuse(key, "a number, or a list such as [0.5, 0.5, 0.5]");
      all.push_back(parsed.value_or(0));
    }
    return all;
  }
};

Result<void> check_size(int64_t height, int64_t width, const ImageInput& input) {
  if (height == input.height && width == input.width) return {};
  return invalid("it makes images of {}x{}, but the model takes {}x{}", width, height, input.width,
                 input.height)
      .hint("give the model that size with --shape, or use a preset with --mean and --std");
}

Result<int64_t> side_before_crop(int64_t side, double crop_pct) {
  if (!(crop_pct > 0.01 && crop_pct <= 1)) return unsupported("a crop_pct of {} is not supported", crop_pct);
  return static_cast<int64_t>(side / crop_pct);
}

Result<PreprocessOptions> read_own(const SettingsFile& file, const ImageInput& input) {
  constexpr std::string_view kKeys[] = {"format",  "preset", "resize", "mean",          "std",      "bgr",
                                        "fit",     "pad",    "anchor", "interpolation", "rounding", "exif",
                                        "divisor", "height", "width",  "channels"};
  for (const auto& entry : file.node) {
    if (std::ranges::count(kKeys, entry.first.Scalar()) > 0) continue;
    return on_line_of(entry.first,
                      invalid("unknown key '{}'", entry.first.Scalar()).hint("the keys are {}", join(kKeys)));
  }
  if (const std::string format = file.text("format"); !format.empty() && format != kPreprocessFormat)
    return invalid("this version reads format {}, not '{}'", kPreprocessFormat, format);
  EW_TRY(check_size(file.whole("height").value_or(input.height), file.whole("width").value_or(input.width),
                    input));
  PreprocessOptions options;
  options.preset = lower_case(file.text("preset"));
  if (!is_preprocess_preset(options.preset))
    return invalid("it needs a `preset` to start from").hint("choose one of {}", join(preprocess_presets()));
  const double divisor = EW_TRY(Preprocess::resolve({options.preset}, {1, 1, 1, 3})).normalization.divisor;
  if (file.number("divisor").value_or(divisor) != divisor)
    return invalid("preset {} has a divisor of {}", options.preset, divisor)
        .hint("scale `mean` and `std` instead");
  options.mean = file.numbers("mean");
  options.deviation = file.numbers("std");
  options.bgr = file.flag("bgr");
  options.exif = file.flag("exif");
  options.fit = file.text("fit");
  options.anchor = file.text("anchor");
  options.interpolation = file.text("interpolation");
  options.rounding = file.text("rounding");
  // Results record a 0 for these where the fit has no use for them.
  if (const auto resize = file.whole("resize"); resize != 0) options.resize = resize;
  if (const auto pad = file.whole("pad"); pad != 0 || options.fit == name_of(Fit::kLetterbox))
    options.pad = pad;
  return options;
}

// timm works at any size, with a crop of its own at the size that it names for testing. Its crop is
// torchvision's.
Result<PreprocessOptions> read_timm(const SettingsFile& file, const ImageInput& input) {
  PreprocessOptions options{.preset = "imagenet", .bgr = false, .rounding = "nearest"};
  options.mean = file.numbers("mean");
  options.deviation = file.numbers("std");
  options.interpolation = file.text("interpolation");
  const std::string mode = file.text("crop_mode");
  if (!mode.empty() && mode != "center" && mode != "squash")
    return unsupported("crop_mode '{}' is not supported", mode);
  options.fit = mode == "squash" ? "squash" : "crop";
  const std::vector<float> size{static_cast<float>(input.channels), static_cast<float>(input.height),
                                static_cast<float>(input.width)};
  const bool is_test_size = file.numbers("test_input_size") == size && file.numbers("input_size") != size;
  const double crop_pct =
      file.number(is_test_size && file.has("test_crop_pct") ? "test_crop_pct" : "crop_pct").value_or(0.875);
  options.resize = EW_TRY(side_before_crop(std::min(input.height, input.width), crop_pct));
  return options;
}

// What a Hugging Face image processor does where its file is silent depends on its class.
struct ImageProcessor {
  SettingsFile file;
  ImageInput input;
  std::string type =
      lower_case(file[file.has("image_processor_type") ? "image_processor_type" : "feature_extractor_type"]
                     .node.Scalar());
  PreprocessOptions options;

  Result<PreprocessOptions> read() {
    for (const std::string_view key :
         {"rescale_offset", "do_thumbnail", "do_align_long_axis", "do_color_quantize"}) {
      if (file.flag(key) == true)
        return unsupported("'{}' is not supported", key).hint("use a preset with flags");
    }
    EW_TRY(read_values());
    EW_TRY(read_geometry());
    return options;
  }

  bool is_any_of(std::initializer_list<std::string_view> families) const {
    return std::ranges::any_of(families, [&](std::string_view family) { return type.starts_with(family); });
  }

  Result<void> read_values() {
    const double factor =
        file.flag("do_rescale") == false ? 1 : file.number("rescale_factor").value_or(1.0 / 255);
    if (factor != 1 && std::abs(factor * 255 - 1) > 1e-6)
      return unsupported("a rescale_factor of {} is not supported", factor);
    options.preset = factor == 1 ? "raw" : "unit";
    options.bgr =
        file.flag("do_flip_channel_order").value_or(false) || file.flag("do_flip_channels").value_or(false);
    if (file.flag("do_normalize").value_or(!is_any_of({"mobilevit"}))) {
      options.mean = file.numbers("image_mean");
      options.deviation = file.numbers("image_std");
      if (options.mean.empty() || options.deviation.empty())
        return invalid("it normalises, but lacks image_mean or image_std");
      // EfficientNet's divides once more.
      for (float& deviation : options.deviation)
        deviation *= file.flag("include_top") == true ? deviation : 1;
    }
    const int64_t filter =
        file.whole("resample").value_or(is_any_of({"clip", "bit", "deit", "beit", "siglip"}) ? 3 : 2);
    if (filter != 0 && filter != 2 && filter != 3)
      return unsupported("Pillow's filter number {} is not supported", filter);
    options.interpolation = filter == 0 ? "nearest" : filter == 2 ? "bilinear" : "bicubic";
    return {};
  }

  struct Size {
    int64_t height, width;
    bool is_short_side;
  };

  Size size_at(std::string_view key) const {
    const SettingsFile size = file[key];
    if (!size.node.IsMap()) {
      const int64_t side = file.whole(key).value_or(0);
      return {side, side, !is_any_of({"deit", "beit"})};
    }
    if (const auto side = size.whole("shortest_edge")) return {*side, *side, true};
    return {size.whole("height").value_or(0), size.whole("width").value_or(0), false};
  }

  Result<void> read_geometry() {
    // A detector's processor makes a size for each image, and a model here has one.
    if (file.has("max_size") || file["size"].has("longest_edge")) return {};
    const bool crops =
        file.flag("do_center_crop").value_or(file.has("crop_size") || is_any_of({"clip", "bit"}));
    if (file.flag("do_pad") == true)
      return invalid("'do_pad' is not supported").hint("use a preset with --fit letterbox");
    if (!file.has("size") || file.flag("do_resize") == false)
      return invalid("it does not resize to a stated size").hint("use a preset with --mean, --std and --fit");
    const Size size = size_at("size");
    constexpr int64_t kConvNextStretchesFrom = 384;
    if (const auto crop_pct = file.number("crop_pct"); crop_pct && size.height < kConvNextStretchesFrom) {
      options.fit = "crop";
      options.resize = EW_TRY(side_before_crop(size.height, *crop_pct));
    } else if (crops) {
      const Size crop = size_at(file.has("crop_size") ? "crop_size" : "size");
      if (size.height * crop.width != size.width * crop.height)
        return unsupported("its size and crop_size differ in shape");
      options.fit = size.is_short_side ? "crop" : "squash";
      options.resize = std::min(size.height, size.width) * (is_any_of({"levit"}) ? 256 : 224) / 224;
      return check_size(crop.height, crop.width, input);
    } else if (file["size"].has("shortest_edge") && !file.has("crop_pct")) {
      return invalid("it keeps each image's shape, and the model takes one size")
          .hint("use a preset with --mean, --std and --fit");
    } else {
      options.fit = "stretch";
    }
    return check_size(size.height, size.width, input);
  }
};

Result<PreprocessOptions> read_any_format(const SettingsFile& file, const ImageInput& input) {
  EW_TRY(check_mapping(file.node, file.node, "keys such as `preset` and `mean`"));
  if (file["preprocess"].node.IsMap()) return read_own(file["preprocess"], input);
  if (file.has("pretrained_cfg")) return read_timm(file["pretrained_cfg"], input);
  if (file.has("input_size")) return read_timm(file, input);
  for (const std::string_view key :
       {"image_processor_type", "feature_extractor_type", "image_mean", "do_resize"}) {
    if (file.has(key)) return ImageProcessor{file, input}.read();
  }
  if (file.has("model_type"))
    return invalid("it describes a model").hint("name the preprocessor_config.json beside it");
  return read_own(file, input);
}

}  // namespace

Result<PreprocessOptions> read_preprocess_file(const Path& path, const ImageInput& input) {
  PreprocessOptions options =
      EW_TRY(parse_file(path, [&](std::string_view text) -> Result<PreprocessOptions> {
        std::optional<Error> wrong_type;
        const Result<PreprocessOptions> read =
            read_any_format({EW_TRY(parse_yaml(text, kMaxPreprocessFileBytes)), wrong_type}, input);
        return wrong_type ? *wrong_type : read;
      }));
  options.interpolation = lower_case(options.interpolation);
  const Result<Preprocess> checked = Preprocess::resolve(options, input);
  if (checked.ok() || input.channels != 3) return options;
  // A new error, because the cause is this file and not the option that resolve() blames.
  const Error& error = checked.error();
  return Error(error.kind(), error.message()).hint("{}", error.remedy()).within("{}", path.string());
}

}  // namespace edgewise
