#pragma once

#include <atomic>
#include <cstdint>
#include <thread>
#include <vector>

namespace edgewise {

// A work-stealing pool for batches of short tasks. The caller works too, so a pool of one starts no thread.
// Between batches the workers spin briefly, since the next layer is usually microseconds away, and then
// sleep.
//
// Each thread starts on a range of tasks that depends only on the task count, so a layer finds the previous
// layer's rows in the same core's cache. A thread that is done steals from the far end of another range.
class ThreadPool {
 public:
  explicit ThreadPool(int threads);
  ThreadPool(const ThreadPool&) = delete;
  ThreadPool& operator=(const ThreadPool&) = delete;
  ~ThreadPool();

  int threads() const { return static_cast<int>(shares_.size()); }

  // Calls task(index, thread) for each index below `count`, and returns when all are done. `thread` is below
  // threads(), and no two concurrent tasks get the same value. Allocates nothing. Tasks must not throw, and
  // only one thread at a time may call this.
  template <class Task>
  void for_each(int64_t count, const Task& task) {
    if (count <= 1 || workers_.empty()) {
      for (int64_t index = 0; index < count; ++index) task(index, 0);
      return;
    }
    run({count, &task, [](const void* erased, int64_t index, int thread) {
           (*static_cast<const Task*>(erased))(index, thread);
         }});
  }

 private:
  struct Batch {
    int64_t count;
    const void* task;
    void (*call)(const void* task, int64_t index, int thread);
  };

  // Whoever lowers `unclaimed` from above zero may take one task: the owner at the front, others at the back.
  struct alignas(64) Share {
    std::atomic<int64_t> unclaimed = 0, back = 0;
    int64_t front = 0;

    bool claim();
  };

  void run(const Batch& batch);
  void drain(int thread);
  void serve(int thread);
  void stop();

  // A worker reads batch_ only after it has claimed a task, and the caller waits only for claimed tasks. So a
  // worker that the system has not scheduled delays nobody.
  Batch batch_{};
  std::vector<Share> shares_;
  alignas(64) std::atomic<int64_t> unfinished_ = 0;
  alignas(64) std::atomic<uint32_t> generation_ = 0;
  std::atomic<bool> stopping_ = false;
  std::vector<std::thread> workers_;
};

}  // namespace edgewise
