#pragma once

#include <atomic>
#include <functional>
#include <future>
#include <map>
#include <mutex>
#include <thread>

#include "runner/channel.h"
#include "targets/devices/route.h"

namespace edgewise {

// A result that is on its way. Call it once, to wait for it.
template <class T>
using Awaited = std::function<Result<T>()>;

// Bytes for a device's store.
struct Blob {
  enum class Kind { kModel, kSamples, kRunner };

  Blob(Kind kind, std::span<const std::byte> bytes) : kind(kind), bytes(bytes), key(Hash::of(bytes)) {}

  Kind kind;
  std::span<const std::byte> bytes;
  Hash key;
};

// Counts the progress that survives a lost link. Retries go on for as long as it rises.
class ProgressCounter {
 public:
  int64_t steps() const { return steps_; }
  void advance() { ++steps_; }
  // A device may lose a file again and again, so only bytes that it never had count.
  void note_stored(const Hash& key, int64_t bytes) {
    if (int64_t& furthest = furthest_[key]; bytes > furthest) furthest = bytes, advance();
  }

 private:
  int64_t steps_ = 0;
  std::map<Hash, int64_t> furthest_;
};

// One stream to a runner. A thread of its own hands out the replies and keeps up the heartbeats, whatever the
// rest of the program is doing. Any thread may make requests. Once it is broken, they all fail with the
// cause.
class Connection {
 public:
  // `traffic` and `progress_counter` must outlive it.
  Connection(std::unique_ptr<Process> process, double silence_seconds, Traffic& traffic,
             ProgressCounter& progress_counter);
  Connection(const Connection&) = delete;
  Connection& operator=(const Connection&) = delete;
  ~Connection();

  // `tensor_bytes` is the size of the tensors that the reply should hold.
  template <class Request>
  Awaited<typename Request::Reply> post(Request request, int64_t tensor_bytes = 0) {
    const auto frame =
        send(runner::Requests::kind_of<Request>(), Serializer::encode(std::move(request)), tensor_bytes)
            .share();
    return [frame]() -> Result<typename Request::Reply> {
      if (!frame.get().ok()) return frame.get().error();
      return runner::reply_in<typename Request::Reply>(*frame.get());
    };
  }
  template <class Request>
  Result<typename Request::Reply> call(Request request) {
    return post(std::move(request))();
  }

  // Sends whatever part of the blob the device lacks.
  Result<void> store(const Blob& blob);

  int64_t new_engine_number() { return ++engines_; }
  bool is_broken() const;

 private:
  struct PendingRequest {
    std::promise<Result<runner::Frame>> reply;
    int64_t tensor_bytes;
  };

  std::future<Result<runner::Frame>> send(runner::MessageKind kind, std::vector<std::byte> payload,
                                          int64_t tensor_bytes);
  void wake() const;
  void listen();
  Result<void> exchange_frames();
  Result<void> deliver(runner::Frame frame);
  Error explain(const Error& error, bool is_silent);

  std::unique_ptr<Process> process_;
  double silence_seconds_;
  Traffic& traffic_;
  ProgressCounter& progress_counter_;
  Descriptor wakeup_;
  std::atomic<int64_t> engines_ = 0;
  std::mutex upload_;  // the store takes one at a time

  mutable std::mutex mutex_;  // for the next five
  std::optional<runner::Channel> channel_;
  std::map<uint64_t, PendingRequest> pending_;
  uint64_t requests_ = 0;
  std::optional<Error> failure_;
  bool is_closing_ = false;

  std::thread listener_;
};

}  // namespace edgewise
