#include "evaluation/data/sampling.h"

#include "unit/evaluation/data/fixtures.h"

namespace edgewise::testing {
namespace {

TEST(Sampling, IsTheSameOnEveryPlatform) {
  EXPECT_THAT(sample_indices(1000, 5), ElementsAre(168, 652, 703, 765, 928));
  EXPECT_NE(sample_indices(1000, 5, 1), sample_indices(1000, 5));
  EXPECT_THAT(sample_indices(3, 9), ElementsAre(0, 1, 2));
}

TEST(Sampling, GivesEachClassItsShare) {
  const DataFolder folder;
  constexpr int64_t kSizes[] = {50, 30, 15, 5};
  for (int label = 0; label < 4; ++label) {
    for (int i = 0; i < kSizes[label]; ++i) folder.put(fmt::format("{}/{}.png", label, i), "x");
  }
  const DatasetPtr dataset = must(open_dataset({folder.path()}));
  for (int64_t count = 1; count <= 100; ++count) {
    const std::vector<int32_t> labels = labels_of(*at_most(dataset, count, /*seed=*/count));
    ASSERT_EQ(labels.size(), count);
    for (int label = 0; label < 4; ++label)
      EXPECT_NEAR(std::ranges::count(labels, label), kSizes[label] * count / 100.0, 0.999);
  }
  EXPECT_NE(stratified_indices(*dataset, 20, 1), stratified_indices(*dataset, 20, 2));
}

TEST(Sampling, OtherIndicesAreTheRest) {
  EXPECT_THAT(other_indices(5, std::vector<int64_t>{0, 3}), ElementsAre(1, 2, 4));
}

TEST(Sampling, HashTellsShapesApart) {
  EXPECT_NE(content_hash(noise(2, 3, 1, 1)), content_hash(noise(3, 2, 1, 1)));
}

TEST(Sampling, CountsCopiesUnderOtherNames) {
  const DataFolder folder;
  for (int i = 0; i < 4; ++i) {
    folder.put(fmt::format("calib/{}.png", i), dot_png(i));
    folder.put(fmt::format("val/{}.png", i), dot_png(i + 2));
  }
  for (const char* name : {"calib/x.png", "val/x.png"}) folder.put(name, "broken");
  folder.put("val/labels.txt", "0.png 5\n1.png 6\n2.png 7\n3.png 8\nx.png 9\n");
  const DatasetPtr calibration = must(open_dataset({folder / "calib"}));
  const DatasetPtr scored = must(open_dataset({folder / "val"}));
  ThreadPool pool(2);
  EXPECT_EQ(count_overlap(*calibration, *scored, pool), 2);

  const DatasetPtr part = subset(scored, {3, 1});
  EXPECT_THAT(labels_of(*part), ElementsAre(8, 6));
  EXPECT_EQ(count_overlap(*calibration, *part, pool), 1);
}

}  // namespace
}  // namespace edgewise::testing
