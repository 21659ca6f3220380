// Each checksum is the CRC-32 of the pixels that Pillow 13.0 gives for the same steps.
#include <cmath>

#include "evaluation/data/batch.h"
#include "unit/evaluation/data/fixtures.h"

namespace edgewise::testing {
namespace {

constexpr ImageInput kColour{1, 224, 224, 3}, kGray{1, 28, 28, 1};

std::string described(const PreprocessOptions& options, const ImageInput& input = kColour) {
  return must(Preprocess::resolve(options, input)).describe();
}

std::vector<uint8_t> prepared(const Image& image, const PreprocessOptions& options, const ImageInput& input) {
  std::vector<uint8_t> pixels(input.image_bytes());
  must(Preprocess::resolve(options, input)).apply(image, pixels);
  return pixels;
}

uint32_t checksum_of_seeded_resizes(Interpolation interpolation) {
  uint32_t state = 1, sum = 0;
  const auto below = [&](int64_t limit) { return (next_state(state) >> 16) % limit; };
  for (int trial = 0; trial < 300; ++trial) {
    const int64_t height = 1 + below(48), width = 1 + below(48);
    ResizeAxis rows{1 + below(48)}, columns{1 + below(48)};
    for (ResizeAxis* axis : {&rows, &columns}) axis->first = below(axis->size);
    for (ResizeAxis* axis : {&rows, &columns}) axis->count = 1 + below(axis->size - axis->first);
    const Image image = noise(height, width, trial % 2 ? 3 : 1, trial);
    sum = checksum(resize(image, rows, columns, interpolation).pixels, sum);
  }
  return sum;
}

TEST(Resize, EqualsPillowOnSeededSizesAndCrops) {
  EXPECT_EQ(checksum_of_seeded_resizes(Interpolation::kBilinear), 0x7168b8a1);
  EXPECT_EQ(checksum_of_seeded_resizes(Interpolation::kBicubic), 0x564b9892);
  EXPECT_EQ(checksum_of_seeded_resizes(Interpolation::kNearest), 0x0faf4543);
}

TEST(Preprocess, CropsAndConvertsAsPillowDoes) {
  EXPECT_EQ(checksum(prepared(noise(40, 61, 3, 1), {"imagenet"}, {1, 14, 14, 3})), 0x573e60a6);
  EXPECT_EQ(checksum(prepared(noise(61, 40, 3, 1), {"imagenet"}, {1, 14, 14, 3})), 0x6d3ad369);
  EXPECT_EQ(checksum(prepared(noise(40, 61, 3, 1), {"unit"}, {1, 14, 14, 1})), 0x05b172f6);
  EXPECT_EQ(checksum(prepared(noise(40, 61, 1, 1), {"unit"}, {1, 14, 14, 3})), 0xdd2e05c6);
}

TEST(Preprocess, EqualsPillowOnPhotographs) {
  const Path folder = Path(__FILE__).parent_path() / "../../../../shared/data/imagenet";
  if (!std::filesystem::exists(folder)) GTEST_SKIP() << "../shared/data is absent";
  const DatasetPtr photographs = must(open_dataset({folder}));
  uint32_t sum = 0;
  for (int64_t i = 0; i < photographs->size(); i += 5) {
    sum = checksum(prepared(image_of(*photographs, i), {"inception"}, {1, 128, 128, 3}), sum);
  }
  EXPECT_EQ(sum, 0xb254e7f8);
}

TEST(Preprocess, PlacesByTheAnchor) {
  const Image bar{1, 4, 1, {1, 2, 3, 4}};
  PreprocessOptions options{.preset = "raw", .fit = "letterbox", .pad = 9};
  EXPECT_THAT(prepared(bar, options, {1, 3, 4, 1}), ElementsAre(9, 9, 9, 9, 1, 2, 3, 4, 9, 9, 9, 9));
  options.anchor = "top-left";
  EXPECT_THAT(prepared(bar, options, {1, 2, 4, 1}), ElementsAre(1, 2, 3, 4, 9, 9, 9, 9));
  EXPECT_THAT(prepared(bar, {.preset = "raw", .fit = "crop"}, {1, 1, 2, 1}), ElementsAre(2, 3));
  EXPECT_THAT(prepared(bar, {.preset = "raw", .fit = "crop", .anchor = "top-left"}, {1, 1, 2, 1}),
              ElementsAre(1, 2));
}

TEST(Preprocess, ResolvesPresetsAndOverrides) {
  EXPECT_EQ(described({"imagenet"}),
            "imagenet: resize to 256, crop to 224x224 at center, bilinear, RGB, "
            "(x / 255 - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225]");
  EXPECT_EQ(described({"unit"}, kGray), "unit: stretch to 28x28, bilinear, gray, (x / 255 - [0]) / [1]");
  EXPECT_THAT(described({"inception"}, {1, 128, 128, 3}), HasSubstr("resize to 146,"));
  EXPECT_THAT(described({"caffe"}), HasSubstr("BGR, (x / 1 - [103.939, 116.779, 123.68])"));
  EXPECT_THAT(described({.preset = "caffe", .bgr = false}),
              HasSubstr("RGB, (x / 1 - [123.68, 116.779, 103.939])"));
  EXPECT_THAT(described({.preset = "raw", .resize = 240}), HasSubstr("resize to 240, crop"));
  EXPECT_THAT(described({.preset = "raw", .mean = {1, 2, 3}, .deviation = {128}, .bgr = true}),
              HasSubstr("BGR, (x / 1 - [1, 2, 3]) / [128, 128, 128]"));
}

TEST(Preprocess, RefusesNonsense) {
  const std::pair<PreprocessOptions, std::string_view> cases[] = {
      {{""}, "set --preprocess to a file, or to one of imagenet, inception"},
      {{"torch"}, "unknown preprocessing 'torch'"},
      {{.preset = "unit", .resize = 223}, "smaller than the model's input"},
      {{.preset = "unit", .resize = 256, .fit = "stretch"}, "no meaning"},
      {{.preset = "unit", .mean = {0.5, 0.5}}, "--mean has 2 values"},
      {{.preset = "unit", .mean = {NAN}}, "finite"},
      {{.preset = "unit", .mean = {127.5}}, "scale of 0..1"},
      {{.preset = "raw", .mean = {0.5}}, "scale of 0..255"},
      {{.preset = "unit", .deviation = {0}}, "--std must be above 0"},
      {{.preset = "unit", .fit = "pad"}, "crop, stretch, letterbox"},
      {{.preset = "unit", .pad = 114}, "add --fit letterbox"},
      {{.preset = "unit", .fit = "letterbox", .pad = 256}, "0 to 255"},
  };
  for (const auto& [options, words] : cases)
    EXPECT_TRUE(is_invalid(Preprocess::resolve(options, kColour), words));
  EXPECT_TRUE(is_invalid(Preprocess::resolve({"imagenet"}, kGray), "takes gray images"));
}

TEST(Batch, ReportsUnreadableSamplesAndClosesTheGaps) {
  const DataFolder folder;
  for (int i = 0; i < 6; ++i) folder.put(fmt::format("{}.png", i), i == 2 ? "broken" : dot_png(10 * i));
  const DatasetPtr dataset = must(open_dataset({folder.path()}));
  ThreadPool pool(2);
  const SampleBatch batch =
      load_batch(*dataset, 1, 100, {.preprocess = must(Preprocess::resolve({"raw"}, {1, 1, 2, 1}))}, pool);
  EXPECT_THAT(batch.indices, ElementsAre(1, 3, 4, 5));
  EXPECT_THAT(text_of(batch.bytes), ElementsAre(10, 10, 30, 30, 40, 40, 50, 50));
  ASSERT_EQ(batch.skipped.size(), 1);
  EXPECT_EQ(batch.skipped[0].index, 2);
  EXPECT_THAT(batch.skipped[0].error.message(), HasSubstr("2.png: is not a JPEG"));
}

TEST(Preprocess, AnErrorNamesTheOptionThatCausedIt) {
  const auto option_of = [](const PreprocessOptions& options) {
    const Result<Preprocess> preprocess = Preprocess::resolve(options, {1, 8, 8, 3});
    return preprocess.ok() ? "no error" : preprocess.error().option();
  };
  EXPECT_EQ(option_of({.preset = "other"}), "preprocess");
  EXPECT_EQ(option_of({.preset = "unit", .mean = {127}}), "mean");
  EXPECT_EQ(option_of({.preset = "raw", .deviation = {0.5}}), "std");
  EXPECT_EQ(option_of({.preset = "unit", .resize = 4}), "resize");
  EXPECT_EQ(option_of({.preset = "unit", .fit = "other"}), "fit");
  const DataFolder folder;
  EXPECT_EQ(option_of({.preset = folder.put("steps.yaml", "preset: unit\nmean: 127\n")}), "preprocess");
}

}  // namespace
}  // namespace edgewise::testing
