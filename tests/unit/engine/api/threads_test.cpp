#include <edgewise.h>

#include <atomic>
#include <thread>

#include "engine/plan/plan_file.h"
#include "support/random_plan.h"

namespace edgewise {
namespace {

// A context that negates its input.
class SharedContext : public ::testing::Test {
 protected:
  static constexpr int64_t kElements = 1 << 20;

  SharedContext() {
    testing::PlanBuilder builder(Tensor({DType::kFloat32, {kElements}}));
    builder.plan.outputs.push_back({"y", builder.add(ops::Unary{ops::UnaryKind::kNeg}, {0})});
    const Bytes file = serialize_plan(builder.plan);
    edgewise_plan* plan = nullptr;
    const char* options[] = {"threads=2", nullptr};
    EXPECT_EQ(edgewise_plan_from_memory(file.data(), file.size(), &plan), EDGEWISE_OK);
    EXPECT_EQ(edgewise_context_create(plan, options, &context), EDGEWISE_OK);
    edgewise_plan_free(plan);
  }
  ~SharedContext() override { edgewise_context_free(context); }

  static bool was_in_use() {
    return std::string_view(edgewise_last_error()).find("in use by another thread") != std::string_view::npos;
  }

  // Checks that it gives the right result, or else refuses and leaves the output alone. Says which.
  static bool runs(edgewise_context* shared, float value) {
    std::vector<float> x(kElements, value), y(kElements);
    const edgewise_input input{x.data(), kElements * sizeof(float)};
    const edgewise_output output{y.data(), input.bytes};
    const edgewise_status status = edgewise_context_run(shared, &input, 1, &output, 1);
    EXPECT_TRUE(status == EDGEWISE_OK || (status == EDGEWISE_INVALID && was_in_use()));
    EXPECT_TRUE(y == std::vector<float>(kElements, status == EDGEWISE_OK ? -value : 0));
    return status == EDGEWISE_OK;
  }

  edgewise_context* context = nullptr;
};

TEST_F(SharedContext, GivesEachThreadItsOwnResultOrAStatus) {
  std::atomic<int> results = 0, refusals = 0;
  const auto work = [&](float value) {
    while ((results < 5 || refusals < 3) && !HasFailure()) {
      ++(runs(context, value) ? results : refusals);
      EXPECT_THAT(edgewise_context_describe(context), ::testing::HasSubstr("2 threads"));
    }
  };
  std::thread first(work, 1), second(work, 2);
  work(3);
  first.join();
  second.join();
}

TEST_F(SharedContext, IsFreedOnlyAfterTheRunUnderWay) {
  // The other thread makes one call in each round, so a refusal here shows that it is inside that call.
  while (context) {
    std::atomic<bool> has_returned = false;
    bool has_run = false;
    std::thread other([&, shared = context] {
      has_run = runs(shared, 1);
      has_returned = true;
    });
    while (context && !has_returned) {
      edgewise_context_run(context, nullptr, 0, nullptr, 0);
      if (was_in_use()) edgewise_context_free(std::exchange(context, nullptr));
      std::this_thread::sleep_for(std::chrono::microseconds(100));
    }
    other.join();
    EXPECT_TRUE(has_run || context);
  }
}

}  // namespace
}  // namespace edgewise
