#include "engine/pipeline/pre_nms_top_k.h"

#include <cmath>
#include <random>

#include "support/results.h"

namespace edgewise {
namespace {

// Rows of a box and then the classes' scores.
PreNmsTopK top_k_for(int64_t classes, std::vector<int64_t> level_ends, int64_t capacity) {
  return {.classes = {0, classes, 4, classes + 4},
          .box = {0, 4, 0, classes + 4},
          .level_ends = std::move(level_ends),
          .max_per_level = capacity,
          .threshold = 2};
}

TEST(PreNmsTopK, KeepsTheBestOfEachLevelAsAFullSortWould) {
  std::mt19937 random(0);
  for (int trial = 0; trial < 200; ++trial) {
    const int64_t classes = 1 + random() % 40, border = 1 + random() % 20, rows = border + 1 + random() % 20,
                  capacity = 1 + random() % 30;
    std::vector<float> table(rows * (classes + 4));
    for (float& value : table) value = random() % 50 == 0 ? NAN : static_cast<float>(random() % 6);
    using Entry = std::tuple<float, int64_t, int64_t>;
    std::vector<Entry> expected, found;
    for (const auto& [first, end] : {std::pair<int64_t, int64_t>{0, border}, {border, rows}}) {
      std::vector<Entry> level;
      for (int64_t i = first * classes; i < end * classes; ++i) {
        const float score = table[i / classes * (classes + 4) + 4 + i % classes];
        if (score > 2) level.emplace_back(-score, i / classes, i % classes);
      }
      std::ranges::sort(level);
      expected.insert(expected.end(), level.begin(),
                      level.begin() + std::min<int64_t>(capacity, level.size()));
    }
    const std::span<const float> output = table;
    for (const Candidate& c : top_k_for(classes, {border, rows}, capacity).select({&output, 1}))
      found.emplace_back(-c.class_score, c.row, c.class_index);
    EXPECT_EQ(found, expected) << trial;
  }
}

TEST(PreNmsTopK, RefusesToReadOutsideTheOutputs) {
  const std::vector<Port> outputs = {{"table", {DType::kFloat32, {2, 10, 7}}}};
  const PreNmsTopK good = top_k_for(3, {10}, 5);
  EXPECT_TRUE(good.check(outputs, 2).ok());
  std::vector<PreNmsTopK> bad(7, good);
  bad[0].level_ends = {11};
  bad[1].level_ends = {12, 10};
  bad[2].classes.count = 4;
  bad[3].classes.row_step = INT64_MAX;
  bad[4].box.first = -1;
  bad[5].box.output = 1;
  bad[6].box.count = 3;
  for (const PreNmsTopK& top_k : bad) EXPECT_FALSE(top_k.check(outputs, 2).ok()) << &top_k - bad.data();
}

}  // namespace
}  // namespace edgewise
