#pragma once

#include <atomic>
#include <cstdint>
#include <thread>
#include <vector>

namespace edgewise {

// Runs batches of short tasks. The caller works too, so a pool of one starts no thread. Between batches the
// workers spin briefly, since the next layer is usually microseconds away, and then sleep.
class ThreadPool {
 public:
  explicit ThreadPool(int threads);
  ThreadPool(const ThreadPool&) = delete;
  ThreadPool& operator=(const ThreadPool&) = delete;
  ~ThreadPool();

  int threads() const { return static_cast<int>(workers_.size()) + 1; }

  // Calls task(index, thread) for each index below `count`, and returns when all are done. `thread` is below
  // threads(), and no two tasks with the same one run together. Allocates nothing. Tasks must not throw, and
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

  void run(const Batch& batch);
  void drain(int thread);
  void serve(int thread);

  // A worker reads batch_ only after it has claimed a task, and the caller waits for claimed tasks alone. So
  // a worker that the system has not scheduled delays nobody.
  Batch batch_{};
  alignas(64) std::atomic<int64_t> unclaimed_ = 0;
  alignas(64) std::atomic<int64_t> unfinished_ = 0;
  alignas(64) std::atomic<uint32_t> generation_ = 0;
  std::atomic<bool> stopping_ = false;
  std::vector<std::thread> workers_;
};

}  // namespace edgewise
