#include "engine/runtime/loader.h"

#include "engine/plan/plan_file.h"
#include "support/random_plan.h"
#include "support/temporary_folder.h"

namespace edgewise::testing {
namespace {

// Small constants go into the cache. Large ones are read from the plan, and must then be checked there.
TEST(Loader, DamagedWeightsAreRefusedOrNeverRead) {
  const TemporaryFolder folder;
  setenv("EDGEWISE_CACHE", (folder / "cache").c_str(), 1);
  for (const int64_t count : {16, 1 << 17}) {
    Dice dice(0);
    PlanBuilder sum(Tensor::scalar(1.0f));
    const TensorId y =
        sum.add(ops::Binary{}, {0, sum.constant(random_tensor(dice, DType::kFloat32, {count}, 1, 9))});
    sum.plan.outputs = {{"y", y}};
    const std::vector<std::byte> good = serialize_plan(sum.plan);
    std::vector<std::byte> bad = good;
    bad.back() ^= std::byte{1};
    LoadReport report;
    const auto load = [&](const auto& bytes) {
      return load_session(FileBytes::copy_of(bytes), {}, {}, report);
    };

    EXPECT_TRUE(is_invalid(load(bad), "checksum"));
    must(load(good));
    EXPECT_EQ(report.cache, CacheUse::kWritten);
    if (count > 16) {
      EXPECT_TRUE(is_invalid(load(bad), "checksum"));
    } else {
      EXPECT_EQ(must(must(load(bad)).run_on({&sum.values[0], 1}))[0].to_vector<float>(),
                sum.values[y].to_vector<float>());
    }
  }
}

}  // namespace
}  // namespace edgewise::testing
