#include "evaluation/data/preprocess_file.h"

#include <algorithm>
#include <cmath>

#include "base/text.h"
#include "host/text_file.h"
#include "host/yaml_file.h"

namespace edgewise {
namespace {

constexpr std::string_view kPreprocessFormat = "1";
constexpr size_t kMaxPreprocessFileBytes = 16 << 20;  // some hold the names of 21,000 classes

// A mapping's values by key. A missing value is empty.
struct Settings {
  YAML::Node node;

  Settings operator[](std::string_view key) const { return {member_of(node, key)}; }
  bool has(std::string_view key) const { return !member_of(node, key).IsNull(); }

  template <class T>
  Result<std::optional<T>> get(std::string_view key, std::string_view expected) const {
    const YAML::Node value = member_of(node, key);
    if (value.IsNull()) return std::optional<T>();
    if (T converted{}; YAML::convert<T>::decode(value, converted)) return std::optional(converted);
    return on_line_of(value, invalid("'{}' must be {}", key, expected));
  }
  Result<std::optional<bool>> flag(std::string_view key) const { return get<bool>(key, "true or false"); }
  Result<std::optional<double>> number(std::string_view key) const { return get<double>(key, "a number"); }
  Result<std::optional<int64_t>> whole(std::string_view key) const {
    const std::optional<double> value = EW_TRY(number(key));
    if (!value) return std::optional<int64_t>();
    if (*value == std::floor(*value) && std::abs(*value) < 1e9)
      return std::optional(static_cast<int64_t>(*value));
    return on_line_of(member_of(node, key), invalid("'{}' must be a whole number", key));
  }
  Result<std::string> text(std::string_view key) const {
    return EW_TRY(get<std::string>(key, "one word")).value_or("");
  }

  // One number, or a list.
  Result<std::vector<float>> numbers(std::string_view key) const {
    const YAML::Node value = member_of(node, key);
    std::vector<std::string> texts;
    if (value.IsSequence()) {
      for (const YAML::Node& item : value) texts.push_back(item.Scalar());
    } else if (!value.IsNull()) {
      texts.push_back(value.Scalar());
    }
    std::vector<float> all;
    for (const std::string& text : texts) {
      const std::optional<float> parsed = parse_number<float>(text);
      if (!parsed)
        return on_line_of(value, invalid("'{}' must be a number, or a list such as [0.5, 0.5, 0.5]", key));
      all.push_back(*parsed);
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

Result<PreprocessOptions> read_own(const Settings& file, const ImageInput& input) {
  constexpr std::string_view kKeys[] = {"format",  "preset", "resize", "mean",          "std",      "bgr",
                                        "fit",     "pad",    "anchor", "interpolation", "rounding", "exif",
                                        "divisor", "height", "width",  "channels"};
  for (const auto& entry : file.node) {
    if (std::ranges::count(kKeys, entry.first.Scalar()) > 0) continue;
    return on_line_of(entry.first,
                      invalid("unknown key '{}'", entry.first.Scalar()).hint("the keys are {}", join(kKeys)));
  }
  if (const std::string format = EW_TRY(file.text("format")); !format.empty() && format != kPreprocessFormat)
    return invalid("this version reads format {}, not '{}'", kPreprocessFormat, format);
  EW_TRY(check_size(EW_TRY(file.whole("height")).value_or(input.height),
                    EW_TRY(file.whole("width")).value_or(input.width), input));
  PreprocessOptions options;
  options.preset = lower_case(EW_TRY(file.text("preset")));
  if (!is_preprocess_preset(options.preset))
    return invalid("it needs a `preset` to start from").hint("choose one of {}", join(preprocess_presets()));
  const double divisor = EW_TRY(Preprocess::resolve({options.preset}, {1, 1, 1, 3})).normalization.divisor;
  if (EW_TRY(file.number("divisor")).value_or(divisor) != divisor)
    return invalid("preset {} has a divisor of {}", options.preset, divisor)
        .hint("scale `mean` and `std` instead");
  options.mean = EW_TRY(file.numbers("mean"));
  options.deviation = EW_TRY(file.numbers("std"));
  options.bgr = EW_TRY(file.flag("bgr"));
  options.exif = EW_TRY(file.flag("exif"));
  options.fit = EW_TRY(file.text("fit"));
  options.anchor = EW_TRY(file.text("anchor"));
  options.interpolation = EW_TRY(file.text("interpolation"));
  options.rounding = EW_TRY(file.text("rounding"));
  // Results record a 0 for these where the fit has no use for them.
  if (const auto resize = EW_TRY(file.whole("resize")); resize != 0) options.resize = resize;
  if (const auto pad = EW_TRY(file.whole("pad")); pad != 0 || options.fit == name_of(Fit::kLetterbox))
    options.pad = pad;
  return options;
}

// timm works at any size, with a crop of its own at the size that it names for testing. Its crop is
// torchvision's.
Result<PreprocessOptions> read_timm(const Settings& file, const ImageInput& input) {
  PreprocessOptions options{.preset = "imagenet", .bgr = false, .rounding = "nearest"};
  options.mean = EW_TRY(file.numbers("mean"));
  options.deviation = EW_TRY(file.numbers("std"));
  options.interpolation = EW_TRY(file.text("interpolation"));
  const std::string mode = EW_TRY(file.text("crop_mode"));
  if (!mode.empty() && mode != "center" && mode != "squash")
    return unsupported("crop_mode '{}' is not supported", mode);
  options.fit = mode == "squash" ? "squash" : "crop";
  const std::vector<float> size{static_cast<float>(input.channels), static_cast<float>(input.height),
                                static_cast<float>(input.width)};
  const bool is_test_size =
      EW_TRY(file.numbers("test_input_size")) == size && EW_TRY(file.numbers("input_size")) != size;
  const double crop_pct =
      EW_TRY(file.number(is_test_size && file.has("test_crop_pct") ? "test_crop_pct" : "crop_pct"))
          .value_or(0.875);
  options.resize = EW_TRY(side_before_crop(std::min(input.height, input.width), crop_pct));
  return options;
}

// What a Hugging Face image processor does where its file is silent depends on its class.
class ImageProcessor {
 public:
  ImageProcessor(const Settings& file, const ImageInput& input) : file_(file), input_(input) {
    type_ =
        lower_case(file[file.has("image_processor_type") ? "image_processor_type" : "feature_extractor_type"]
                       .node.Scalar());
  }

  Result<PreprocessOptions> read() {
    for (const std::string_view key :
         {"rescale_offset", "do_thumbnail", "do_align_long_axis", "do_color_quantize"}) {
      if (EW_TRY(file_.flag(key)) == true)
        return unsupported("'{}' is not supported", key).hint("use a preset with flags");
    }
    EW_TRY(read_values());
    EW_TRY(read_geometry());
    return options_;
  }

 private:
  bool is_any_of(std::initializer_list<std::string_view> families) const {
    return std::ranges::any_of(families, [&](std::string_view family) { return type_.starts_with(family); });
  }

  Result<void> read_values() {
    const double factor = EW_TRY(file_.flag("do_rescale")) == false
                              ? 1
                              : EW_TRY(file_.number("rescale_factor")).value_or(1.0 / 255);
    if (factor != 1 && std::abs(factor * 255 - 1) > 1e-6)
      return unsupported("a rescale_factor of {} is not supported", factor);
    options_.preset = factor == 1 ? "raw" : "unit";
    options_.bgr = EW_TRY(file_.flag("do_flip_channel_order")).value_or(false) ||
                   EW_TRY(file_.flag("do_flip_channels")).value_or(false);
    if (EW_TRY(file_.flag("do_normalize")).value_or(!is_any_of({"mobilevit"}))) {
      options_.mean = EW_TRY(file_.numbers("image_mean"));
      options_.deviation = EW_TRY(file_.numbers("image_std"));
      if (options_.mean.empty() || options_.deviation.empty())
        return invalid("it normalises, but lacks image_mean or image_std");
      // EfficientNet's divides once more.
      for (float& deviation : options_.deviation)
        deviation *= EW_TRY(file_.flag("include_top")) == true ? deviation : 1;
    }
    const int64_t filter = EW_TRY(file_.whole("resample"))
                               .value_or(is_any_of({"clip", "bit", "deit", "beit", "siglip"}) ? 3 : 2);
    if (filter != 0 && filter != 2 && filter != 3)
      return unsupported("Pillow's filter number {} is not supported", filter);
    options_.interpolation = filter == 0 ? "nearest" : filter == 2 ? "bilinear" : "bicubic";
    return {};
  }

  struct Size {
    int64_t height, width;
    bool is_short_side;
  };

  Result<Size> size_at(std::string_view key) const {
    const Settings size = file_[key];
    if (!size.node.IsMap()) {
      const int64_t side = EW_TRY(file_.whole(key)).value_or(0);
      return Size{side, side, !is_any_of({"deit", "beit"})};
    }
    if (const auto side = EW_TRY(size.whole("shortest_edge"))) return Size{*side, *side, true};
    const int64_t height = EW_TRY(size.whole("height")).value_or(0),
                  width = EW_TRY(size.whole("width")).value_or(0);
    return Size{height, width, false};
  }

  Result<void> read_geometry() {
    // A detector's processor makes a size for each image, and a model here has one.
    if (file_.has("max_size") || file_["size"].has("longest_edge")) return {};
    const bool crops =
        EW_TRY(file_.flag("do_center_crop")).value_or(file_.has("crop_size") || is_any_of({"clip", "bit"}));
    if (EW_TRY(file_.flag("do_pad")) == true)
      return invalid("'do_pad' is not supported").hint("use a preset with --fit letterbox");
    if (!file_.has("size") || EW_TRY(file_.flag("do_resize")) == false)
      return invalid("it does not resize to a stated size").hint("use a preset with --mean, --std and --fit");
    const Size size = EW_TRY(size_at("size"));
    constexpr int64_t kConvNextStretchesFrom = 384;
    if (const auto crop_pct = EW_TRY(file_.number("crop_pct"));
        crop_pct && size.height < kConvNextStretchesFrom) {
      options_.fit = "crop";
      options_.resize = EW_TRY(side_before_crop(size.height, *crop_pct));
    } else if (crops) {
      const Size crop = EW_TRY(size_at(file_.has("crop_size") ? "crop_size" : "size"));
      if (size.height * crop.width != size.width * crop.height)
        return unsupported("its size and crop_size differ in shape");
      options_.fit = size.is_short_side ? "crop" : "squash";
      options_.resize = std::min(size.height, size.width) * (is_any_of({"levit"}) ? 256 : 224) / 224;
      return check_size(crop.height, crop.width, input_);
    } else if (file_["size"].has("shortest_edge") && !file_.has("crop_pct")) {
      return invalid("it keeps each image's shape, and the model takes one size")
          .hint("use a preset with --mean, --std and --fit");
    } else {
      options_.fit = "stretch";
    }
    return check_size(size.height, size.width, input_);
  }

  Settings file_;
  ImageInput input_;
  std::string type_;
  PreprocessOptions options_;
};

Result<PreprocessOptions> parse_preprocess_file(std::string_view contents, const ImageInput& input) {
  const Settings file{EW_TRY(parse_yaml(contents, kMaxPreprocessFileBytes))};
  EW_TRY(check_mapping(file.node, file.node, "keys such as `preset` and `mean`"));
  if (file["preprocess"].node.IsMap()) return read_own(file["preprocess"], input);
  if (file.has("pretrained_cfg")) return read_timm(file["pretrained_cfg"], input);
  if (file.has("input_size")) return read_timm(file, input);
  for (const std::string_view key :
       {"image_processor_type", "feature_extractor_type", "image_mean", "do_resize"}) {
    if (file.has(key)) return ImageProcessor(file, input).read();
  }
  if (file.has("model_type"))
    return invalid("it describes a model").hint("name the preprocessor_config.json beside it");
  return read_own(file, input);
}

}  // namespace

Result<PreprocessOptions> read_preprocess_file(const Path& path, const ImageInput& input) {
  PreprocessOptions options =
      EW_TRY(parse_file(path, [&](std::string_view text) { return parse_preprocess_file(text, input); }));
  options.interpolation = lower_case(options.interpolation);
  const Result<Preprocess> checked = Preprocess::resolve(options, input);
  if (checked.ok() || input.channels != 3) return options;
  // A new error, because the cause is this file and not the option that resolve() blames.
  const Error& error = checked.error();
  return Error(error.kind(), error.message()).hint("{}", error.remedy()).within("{}", path.string());
}

}  // namespace edgewise
