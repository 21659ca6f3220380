// ThreadSanitizer has an operator new of its own, which cannot be replaced.
#ifndef EDGEWISE_THREAD_SANITIZER

#include <edgewise.h>

#include <atomic>
#include <cstdlib>

#include "engine/plan/plan_file.h"
#include "support/random_plan.h"

namespace {

std::atomic<int64_t> allocations_before_failure = -1;
std::atomic<int64_t> aligned_bytes = 0;

void* allocate_or_fail(size_t bytes, size_t alignment) {
  void* block = nullptr;
  if (allocations_before_failure-- == 0 || posix_memalign(&block, alignment, bytes) != 0)
    throw std::bad_alloc();
  return block;
}

}  // namespace

void* operator new(size_t bytes) { return allocate_or_fail(bytes, alignof(std::max_align_t)); }
void* operator new(size_t bytes, std::align_val_t alignment) {
  aligned_bytes += static_cast<int64_t>(bytes);
  return allocate_or_fail(bytes, static_cast<size_t>(alignment));
}
void* operator new(size_t bytes, const std::nothrow_t& /*unused*/) noexcept { return std::malloc(bytes); }
[[gnu::noinline]] void operator delete(void* block) noexcept { std::free(block); }
[[gnu::noinline]] void operator delete(void* block, size_t /*bytes*/) noexcept { std::free(block); }
[[gnu::noinline]] void operator delete(void* block, std::align_val_t /*alignment*/) noexcept {
  std::free(block);
}
[[gnu::noinline]] void operator delete(void* block, size_t /*bytes*/,
                                       std::align_val_t /*alignment*/) noexcept {
  std::free(block);
}

namespace edgewise {
namespace {

constexpr int64_t kWidth = 256, kWeightBytes = kWidth * kWidth * 4;

Bytes dense_plan() {
  testing::PlanBuilder builder(Tensor({DType::kFloat32, {1, kWidth}}));
  const TensorId weights = builder.constant(Tensor({DType::kFloat32, {kWidth, kWidth}}));
  const TensorId bias = builder.constant(Tensor({DType::kFloat32, {kWidth}}));
  builder.plan.outputs.push_back({"y", builder.add(ops::Conv{}, {0, weights, bias})});
  return serialize_plan(builder.plan);
}

TEST(CApiMemory, EachAllocationThatFailsIsAnError) {
  const Bytes file = dense_plan();
  const char* options[] = {"threads=2", nullptr};
  int64_t failures = 0;
  for (bool has_failed = true; has_failed; failures += has_failed) {
    edgewise_plan* plan = nullptr;
    edgewise_context* context = nullptr;
    allocations_before_failure = failures;
    edgewise_status status = edgewise_plan_from_memory(file.data(), file.size(), &plan);
    if (status == EDGEWISE_OK) status = edgewise_context_create(plan, options, &context);
    has_failed = allocations_before_failure.exchange(-1) < 0;
    ASSERT_EQ(status, has_failed ? EDGEWISE_DEVICE : EDGEWISE_OK) << "allocation " << failures;
    ASSERT_STREQ(edgewise_last_error(), "out of memory");
    if (plan && !context) {
      ASSERT_EQ(edgewise_context_create(plan, options, &context), EDGEWISE_OK);
    }
    edgewise_context_free(context);
    edgewise_plan_free(plan);
  }
  EXPECT_GT(failures, 20);
}

TEST(CApiMemory, ASecondContextPacksNoWeights) {
  const Bytes file = dense_plan();
  edgewise_plan* plan = nullptr;
  ASSERT_EQ(edgewise_plan_from_memory(file.data(), file.size(), &plan), EDGEWISE_OK);
  const auto bytes_of_a_context = [&] {
    edgewise_context* context = nullptr;
    aligned_bytes = 0;
    EXPECT_EQ(edgewise_context_create(plan, nullptr, &context), EDGEWISE_OK);
    edgewise_context_free(context);
    return aligned_bytes.load();
  };
  EXPECT_GE(bytes_of_a_context(), kWeightBytes);
  EXPECT_LT(bytes_of_a_context(), kWeightBytes / 4);
  edgewise_plan_free(plan);
}

}  // namespace
}  // namespace edgewise

#endif
