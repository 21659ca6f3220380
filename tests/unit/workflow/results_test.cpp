// The result record, through the cache and through JSON.
#include <gmock/gmock.h>

#include "support/made_up_sweep.h"
#include "support/results.h"
#include "workflow/results/results_file.h"

namespace edgewise::testing {
namespace {

using ::testing::HasSubstr;

template <class Record>
Record through_cache(const Record& record) {
  return must(Serializer::decode<Record>(Serializer::encode(record)));
}

std::string replaced(std::string text, std::string_view from, std::string_view to) {
  return text.replace(text.find(from), from.size(), to);
}

TEST(Cache, HoldsNanAndInfinitiesExactly) {
  const Validation validation{.outputs = {{.sqnr_db = NAN, .margin_db = {1, -INFINITY, INFINITY}}}};
  const OutputCheck output = through_cache(validation).outputs.at(0);
  EXPECT_TRUE(std::isnan(output.sqnr_db));
  EXPECT_EQ(output.channels.sqnr_db, INFINITY);
  EXPECT_EQ(output.margin_db.low, -INFINITY);
}

TEST(Cache, HoldsWhatJsonLeavesOut) {
  Evaluation evaluation = evaluation_with(wer(), 0.12, 0.001);
  evaluation.skipped.push_back({7, invalid("7.wav: cut short").hint("copy it again")});
  evaluation.is_at_chance = true;
  const Evaluation cached = through_cache(evaluation);
  EXPECT_EQ(cached.primary().left_out, evaluation.primary().left_out);
  EXPECT_FALSE(cached.primary().higher_is_better);
  EXPECT_TRUE(cached.is_at_chance);
  EXPECT_EQ(cached.skipped.at(0).index, 7);
  EXPECT_EQ(cached.skipped.at(0).error.remedy(), "copy it again");
  EXPECT_EQ(as_json(cached), as_json(evaluation));
}

TEST(Cache, HoldsEachStepsRecord) {
  const Quantized quantized{.model = {{1, 2}, 100, "abc"},
                            .weights = CachedFile{{3, 4}, 20},
                            .coverage = Coverage{{{QuantType::kFloat16, 1}}},
                            .search = Search{.layers = {{5, "conv", 0.01}}, .metric = psnr()}};
  const Quantized cached = through_cache(quantized);
  EXPECT_EQ(as_json(cached), as_json(quantized));
  EXPECT_EQ(cached.model.key, quantized.model.key);
  EXPECT_EQ(cached.model.bytes, 100);
  EXPECT_THAT(as_json(cached), HasSubstr("\"size_bytes\": 120"));
  Speed speed = speed_of(3, 0.1);
  speed.baseline_rounds = speed_of(6).round_medians();
  EXPECT_EQ(as_json(through_cache(speed)), as_json(speed));
}

TEST(Cache, RefusesARecordThatIsCutShort) {
  const Bytes whole = Serializer::encode(speed_of(3));
  for (size_t size = 0; size < whole.size(); ++size)
    EXPECT_FALSE(Serializer::decode<Speed>(std::span(whole).first(size)).ok()) << size;
}

TEST(ResultsJson, ReadsBackAsItWasWritten) {
  SweepResults sweep = made_up_sweep(wer(), {0.100, 0.104, 0.130});
  sweep.models[0].variants[2].failure = unsupported("no such layer").with_log("line 1");
  const std::string json = as_json(sweep);
  const SweepResults read = must(parse_results(json));
  EXPECT_EQ(as_json(read), json);
  EXPECT_FALSE(read.models[0].variants[1].primary()->higher_is_better);
}

TEST(ResultsJson, TakesMissingDefinitionsFromTheBuiltInTasks) {
  const std::string json = as_json(made_up_sweep(metric_definition("ap"), {0.5, 0.5}));
  const SweepResults read =
      must(parse_results(replaced(replaced(json, "metric_definitions", "a"), "metric_definitions", "b")));
  EXPECT_EQ(read.models[0].metrics.at(1).key, "ap50");
  EXPECT_EQ(read.models[0].variants[1].primary()->format(0.5), "50.00%");
}

TEST(ResultsJson, NamesThePlaceOfAMistake) {
  const std::string json = as_json(made_up_sweep(psnr(), {30, 30}));
  const auto error_with = [&](std::string_view from, std::string_view to) {
    const Result<SweepResults> read = parse_results(replaced(json, from, to));
    return read.ok() ? "" : read.error().message();
  };
  EXPECT_EQ(error_with("\"peak_rss_bytes\": 0", "\"peak_rss_bytes\": 1e30"),
            "results[0].peak_rss_bytes is not a whole number");
  EXPECT_EQ(error_with("\"status\": \"ok\"", "\"status\": null"), "results[0] has no status");
  EXPECT_EQ(error_with("\"model_name\": \"net\"", "\"model_name\": \"x\""),
            "results[0] does not name one of the models");
}

}  // namespace
}  // namespace edgewise::testing
