// The sanitizers, which CI builds with Clang, have an operator new of their own.
#if !defined(__clang__) && !defined(__SANITIZE_ADDRESS__) && !defined(__SANITIZE_THREAD__)

#include <atomic>
#include <cstdlib>

#include "support/random_plan.h"

static std::atomic<int64_t> allocations = 0;

void* operator new(size_t bytes) {
  ++allocations;
  if (void* memory = std::malloc(std::max<size_t>(bytes, 1))) return memory;
  throw std::bad_alloc();
}
void operator delete(void* memory) noexcept { std::free(memory); }
void operator delete(void* memory, size_t /*bytes*/) noexcept { std::free(memory); }

namespace edgewise::testing {

TEST(Session, ARunAllocatesNothing) {
  for (uint32_t seed = 0; seed < 20; ++seed) {
    Dice dice(seed);
    const int64_t at_first = allocations;
    Session session = must(Session::create(RandomPlan(dice, seed % 2).plan, {.threads = 2}));
    const int64_t when_ready = allocations;
    ASSERT_TRUE(session.run().ok());
    ASSERT_GT(when_ready, at_first);
    ASSERT_EQ(allocations, when_ready) << "seed " << seed;
  }
}

}  // namespace edgewise::testing

#endif
