#include <gmock/gmock.h>

#include "support/temporary_folder.h"
#include "workflow/config/option_groups.h"
#include "workflow/config/project.h"
#include "workflow/config/request.h"

namespace edgewise {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using testing::TemporaryFolder;

class ProjectFile : public ::testing::Test {
 protected:
  Result<SweepRequest> request_of(std::string_view yaml, const Settings& flags = {}) {
    EW_TRY(write_file(file_, yaml));
    return SweepRequest::from(file_, flags);
  }

  TemporaryFolder folder_;
  Path file_ = folder_.path() / "edgewise.yaml";
};

TEST(Config, ParsesEachTypeOfValue) {
  const Result<Config> config = Config::from({{"threads", {"3"}},
                                              {"keep", {"99%"}},
                                              {"max-size", {"2MiB"}},
                                              {"max-latency", {"2.5 ms"}},
                                              {"cores", {"0,2-3"}},
                                              {"mean", {"0.5,1", "2"}},
                                              {"recipes", {"fp16, int8", "auto"}},
                                              {"no-labels", {"true"}},
                                              {"bgr", {"false"}}});
  ASSERT_TRUE(config.ok()) << config.error().describe();
  EXPECT_EQ(config->target.engine.threads, 3);
  EXPECT_EQ(config->budget.min_relative_score, 0.99);
  EXPECT_EQ(config->limits.size_bytes, 2 << 20);
  EXPECT_EQ(config->limits.latency_ms, 2.5);
  EXPECT_THAT(config->target.engine_request()->pinned_cores, ElementsAre(0, 2, 3));
  EXPECT_THAT(config->scoring.preprocess.mean, ElementsAre(0.5, 1, 2));
  EXPECT_THAT(config->sweep.recipes, ElementsAre("fp16", "int8", "auto"));
  EXPECT_FALSE(config->scoring.data.wants_labels);
  EXPECT_EQ(config->scoring.preprocess.bgr, false);
  EXPECT_FALSE(config->scoring.preprocess.exif.has_value());
}

TEST(Config, ABadValueNamesItsFlagOrItsLine) {
  EXPECT_EQ(Config::from({{"threads", {"0"}}}).error().message(),
            "--threads: expected a whole number from 1 to 256, got '0'");
  EXPECT_EQ(Config::from({{"max-drop", {"nan"}, "p.yaml: line 2"}}).error().message(),
            "p.yaml: line 2: max-drop: expected a number from 0 to 100, got 'nan'");
}

TEST(Config, EveryOptionHasItsOwnNameAndKey) {
  std::set<std::string> names, keys;
  for (const Option& option : sweep_options().all()) {
    EXPECT_TRUE(names.insert(option.name).second) << option.name;
    EXPECT_TRUE(keys.insert(option.key).second) << option.key;
    for (const std::string& other : option.excludes) EXPECT_NE(sweep_options().find(other), nullptr) << other;
  }
}

TEST(Config, AFileCannotChooseWhereResultsAreSent) {
  for (const Option* option : project::options_at(project::Level::kTop)) {
    EXPECT_NE(option->name, "post");
    EXPECT_NE(option->name, "cluster");
  }
}

TEST_F(ProjectFile, FlagsWinOverTheDeviceAndTheModelAndTheTop) {
  constexpr std::string_view kYaml = R"(
threads: 1
models: {a: a.onnx, b: {path: b.onnx, threads: 2}}
devices: {local: , pi: {address: "ssh://pi@board", threads: 3}}
)";
  const auto threads_of = [&](const Settings& flags) {
    std::vector<int64_t> threads;
    for (const ModelRequest& model : request_of(kYaml, flags).take().models) {
      for (const Config& config : model.on_device) threads.push_back(*config.target.engine.threads);
    }
    return threads;
  };
  EXPECT_THAT(threads_of({}), ElementsAre(1, 3, 2, 3));
  EXPECT_THAT(threads_of({{"threads", {"4"}}}), ElementsAre(4, 4, 4, 4));
}

TEST_F(ProjectFile, ALaterLayerReplacesAListAndWhatItExcludes) {
  const Result<SweepRequest> request =
      request_of("models: [a.onnx]\nkeep: 99%\nrecipes: [fp16, int8]\nruns: 5\n",
                 {{"max-drop", {"2"}}, {"recipes", {"w4a8"}}, {"duration", {"1"}}});
  ASSERT_TRUE(request.ok()) << request.error().describe();
  const Config& config = request->models[0].config;
  EXPECT_FALSE(config.budget.min_relative_score.has_value());
  EXPECT_FALSE(config.timing.runs.has_value());
  EXPECT_THAT(config.sweep.recipes, ElementsAre("w4a8"));
}

TEST_F(ProjectFile, PathsStartFromItsFolderAndPresetsAreNoPaths) {
  std::filesystem::create_directory(folder_.path() / "val");
  const Result<SweepRequest> request =
      request_of("models: [a.onnx]\ndata: val\npreprocess: unit\ndevice-dir: ew\n");
  ASSERT_TRUE(request.ok()) << request.error().describe();
  const Config& config = request->models[0].config;
  EXPECT_EQ(config.scoring.data.path, folder_.path() / "val");
  EXPECT_EQ(config.scoring.preprocess.preset, "unit");
  EXPECT_THAT(request->devices[0].flags, ElementsAre(std::pair("device-dir", "ew")));
  EXPECT_EQ(request->folder, folder_.path() / "out");
}

TEST_F(ProjectFile, ALaterErrorFindsTheLineOfItsOption) {
  const Config config =
      request_of("models:\n  a: a.onnx\nlimit: 5\nseed: 1\n", {{"seed", {"2"}}}).take().models[0].config;
  // The message plays no part, even where it names another option.
  const Error error = invalid("--seed is wrong");
  EXPECT_THAT(config.locate(error.about("limit")).message(), HasSubstr("line 3, column 1"));
  EXPECT_THAT(config.locate(error).message(), HasSubstr("line 2, column 3"));
  EXPECT_EQ(config.locate(error.about("seed")).message(), error.message());
}

TEST_F(ProjectFile, AWrongValueIsRefusedThoughAFlagReplacesIt) {
  const Result<SweepRequest> request = request_of("models: [a.onnx]\nruns: none\n", {{"runs", {"1"}}});
  ASSERT_FALSE(request.ok());
  EXPECT_THAT(request.error().message(), HasSubstr("line 2, column 1: runs: expected a whole number"));
}

TEST_F(ProjectFile, OnlySelectsModelsDevicesAndStages) {
  const Result<SweepRequest> request =
      request_of("models: [net-a.onnx, net-b.onnx, other.onnx]\ndevices: [local, 'qemu://max']\n",
                 {{"only", {"net-*,local,compile"}}});
  ASSERT_TRUE(request.ok()) << request.error().describe();
  EXPECT_THAT(request->filtered_out.models, ElementsAre("other"));
  EXPECT_THAT(request->filtered_out.devices, ElementsAre("qemu://max"));
  EXPECT_THAT(request->step_kinds, ElementsAre(StepKind::kCompile));
}

}  // namespace
}  // namespace edgewise
