#include "base/thread_pool.h"

#include <chrono>

namespace edgewise {
namespace {

void relax() {
#if defined(__x86_64__)
  __builtin_ia32_pause();
#elif defined(__aarch64__) || defined(__arm__)
  asm volatile("yield");
#endif
}

// Waits for `done` without sleeping, and gives up after a short while. It yields now and then, because with
// more threads than cores the thread that it waits for may need this core.
template <class Done>
bool spin_until(Done done) {
  const auto deadline = std::chrono::steady_clock::now() + std::chrono::microseconds(300);
  do {
    for (int i = 0; i < 128; ++i) {
      if (done()) return true;
      relax();
    }
    std::this_thread::yield();
  } while (std::chrono::steady_clock::now() < deadline);
  return false;
}

}  // namespace

ThreadPool::ThreadPool(int threads) {
  for (int thread = 1; thread < threads; ++thread) workers_.emplace_back([this, thread] { serve(thread); });
}

ThreadPool::~ThreadPool() {
  stopping_ = true;
  ++generation_;
  generation_.notify_all();
  for (std::thread& worker : workers_) worker.join();
}

void ThreadPool::run(const Batch& batch) {
  batch_ = batch;
  unfinished_ = batch.count;
  unclaimed_ = batch.count;
  ++generation_;
  generation_.notify_all();
  drain(0);
  while (!spin_until([&] { return unfinished_ == 0; })) continue;
}

void ThreadPool::drain(int thread) {
  for (int64_t left = unclaimed_--; left > 0; left = unclaimed_--) {
    batch_.call(batch_.task, batch_.count - left, thread);
    --unfinished_;
  }
}

void ThreadPool::serve(int thread) {
  for (uint32_t seen = 0;;) {
    if (!spin_until([&] { return generation_ != seen; })) generation_.wait(seen);
    seen = generation_;
    if (stopping_) return;
    drain(thread);
  }
}

}  // namespace edgewise
