#include "base/thread_pool.h"

#include <algorithm>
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

// Spins until `done`, and gives up after a short while. The yields matter with more threads than cores, when
// the awaited thread may need this core.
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

ThreadPool::ThreadPool(int threads) : shares_(std::max(threads, 1)) {
  try {
    for (int thread = 1; thread < threads; ++thread) workers_.emplace_back([this, thread] { serve(thread); });
  } catch (...) {
    stop();  // a running thread that is destroyed would end the process
    throw;
  }
}

ThreadPool::~ThreadPool() { stop(); }

void ThreadPool::stop() {
  stopping_ = true;
  ++generation_;
  generation_.notify_all();
  for (std::thread& worker : workers_) worker.join();
}

// The plain load first leaves an empty share's cache line with its owner.
bool ThreadPool::Share::claim() {
  return unclaimed.load(std::memory_order_relaxed) > 0 &&
         unclaimed.fetch_sub(1, std::memory_order_acquire) > 0;
}

void ThreadPool::run(const Batch& batch) {
  batch_ = batch;
  unfinished_.store(batch.count, std::memory_order_relaxed);
  const int64_t smaller = batch.count / threads(), larger = batch.count % threads();
  int64_t start = 0;
  for (int thread = 0; thread < threads(); ++thread) {
    Share& share = shares_[thread];
    const int64_t size = smaller + (thread < larger);
    share.front = start;
    share.back.store(start += size, std::memory_order_relaxed);
    share.unclaimed.store(size, std::memory_order_release);
  }
  ++generation_;
  generation_.notify_all();
  drain(0);
  while (!spin_until([&] { return unfinished_.load(std::memory_order_acquire) == 0; })) continue;
}

// The batch cannot end before `done` is reported, so all the tasks counted here belong to one batch.
void ThreadPool::drain(int thread) {
  int64_t done = 0;
  for (Share& own = shares_[thread]; own.claim(); ++done) batch_.call(batch_.task, own.front++, thread);
  for (int step = 1; step < threads(); ++step) {
    for (Share& other = shares_[thread + step - (thread + step < threads() ? 0 : threads())]; other.claim();
         ++done) {
      batch_.call(batch_.task, other.back.fetch_sub(1, std::memory_order_relaxed) - 1, thread);
    }
  }
  if (done > 0) unfinished_.fetch_sub(done, std::memory_order_release);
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
