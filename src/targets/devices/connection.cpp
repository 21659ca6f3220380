#include "targets/devices/connection.h"

#include <sys/eventfd.h>
#include <sys/wait.h>

#include "base/signals.h"
#include "runner/worker.h"

namespace edgewise {

using runner::Frame;
using runner::MessageKind;

Connection::Connection(std::unique_ptr<Process> process, double silence_seconds, Traffic& traffic,
                       ProgressCounter& progress_counter)
    : process_(std::move(process)),
      silence_seconds_(silence_seconds),
      traffic_(traffic),
      progress_counter_(progress_counter),
      wakeup_(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)),
      channel_(std::in_place, std::move(process_->output), std::move(process_->input)) {
  const DeferredSignals deferred;
  listener_ = std::thread([this] { listen(); });
}

Connection::~Connection() {
  {
    const std::lock_guard lock(mutex_);
    is_closing_ = true;
  }
  wake();
  listener_.join();
}

bool Connection::is_broken() const {
  const std::lock_guard lock(mutex_);
  return failure_.has_value();
}

void Connection::wake() const { eventfd_write(wakeup_.get(), 1); }

std::future<Result<Frame>> Connection::send(MessageKind kind, std::vector<std::byte> payload,
                                            int64_t tensor_bytes) {
  PendingRequest pending{{}, tensor_bytes};
  std::future<Result<Frame>> reply = pending.reply.get_future();
  const std::lock_guard lock(mutex_);
  if (failure_) {
    pending.reply.set_value(*failure_);
  } else {
    pending_.emplace(++requests_, std::move(pending));
    channel_->post({kind, requests_, std::move(payload)});
    wake();
  }
  return reply;
}

Result<void> Connection::deliver(Frame frame) {
  if (frame.kind == MessageKind::kHeartbeat) return {};
  if (frame.request == 0) return runner::failure_in(frame);  // the runner says why it leaves
  const auto waiting = pending_.find(frame.request);
  if (waiting == pending_.end()) return device_failure("the runner answered a request that was not made");
  waiting->second.reply.set_value(std::move(frame));
  pending_.erase(waiting);
  return {};
}

// Returns when the connection is closed or broken.
Result<void> Connection::exchange_frames() {
  const double interval = runner::seconds_between_heartbeats(silence_seconds_);
  while (true) {
    std::vector<pollfd> events = {{.fd = wakeup_.get(), .events = POLLIN}};
    {
      const std::lock_guard lock(mutex_);
      if (is_closing_) return {};
      int64_t tensor_bytes = 0;
      for (const auto& [number, pending] : pending_)
        tensor_bytes = std::max(tensor_bytes, pending.tensor_bytes);
      if (std::optional<Frame> frame = EW_TRY(channel_->read(tensor_bytes)))
        EW_TRY(deliver(std::move(*frame)));
      if (channel_->silent_seconds() > silence_seconds_) {
        return device_failure("the device was silent for {:g} s", silence_seconds_)
            .hint("if the link or the device is just slow, raise --silence-limit")
            .transient();
      }
      channel_->keep_alive(interval);
      // A runner that has stopped reading may still have replies, or its reason, on the way. Reading will
      // end.
      (void)channel_->flush();
      channel_->watch(events);
    }
    process_->wait_for(std::move(events), interval);
    eventfd_t ignored = 0;
    eventfd_read(wakeup_.get(), &ignored);
  }
}

// Stops the process. How it ended says more than a closed link does.
Error Connection::explain(const Error& error, bool is_silent) {
  int status = process_->stop(is_silent ? 0 : 2).value_or(0);
  if (!error.is_transient() || is_silent) return error;
  constexpr int kShellsSignalBase = 128, kSshFailure = 255;
  const int code = WIFEXITED(status) ? WEXITSTATUS(status) : 0;
  if (code > kShellsSignalBase && code < kShellsSignalBase + NSIG)
    status = W_EXITCODE(0, code - kShellsSignalBase);
  const std::string tail = process_->stderr_tail();
  const std::string cause = status == 0 || code == kSshFailure
                                ? error.message()
                                : "the runner " + runner::describe_wait_status(status);
  return device_failure("{}{}", cause, cause.find(tail) != std::string::npos ? "" : " (" + tail + ")")
      .transient();
}

void Connection::listen() {
  std::optional<Error> error;
  try {
    if (const Result<void> outcome = exchange_frames(); !outcome.ok()) error = outcome.error();
  } catch (const std::bad_alloc&) {
    error = device_failure("this machine has no memory for the runner's reply");
  }
  const std::lock_guard lock(mutex_);
  const bool is_silent = channel_->silent_seconds() > silence_seconds_;
  channel_.reset();
  failure_ = explain(error.value_or(device_failure("the link was closed")), is_silent);
  for (auto& [number, pending] : pending_) pending.reply.set_value(*failure_);
  pending_.clear();
}

Result<void> Connection::store(const Blob& blob) {
  // Enough in flight to fill a link with a long delay, in parts too small to show in the runner's memory.
  constexpr int64_t kPartBytes = 128 << 10;
  constexpr size_t kMaxInFlight = 32;
  const std::lock_guard lock(upload_);
  const int64_t size = std::ssize(blob.bytes);
  const runner::UploadStatus held = EW_TRY(call(runner::BeginUpload{blob.key, size}));
  std::atomic<int64_t>& counter = blob.kind == Blob::Kind::kModel     ? traffic_.model_bytes
                                  : blob.kind == Blob::Kind::kSamples ? traffic_.sample_bytes
                                                                      : traffic_.runner_bytes;
  std::deque<Awaited<runner::Done>> in_flight;
  for (int64_t sent = held.bytes, stored = sent; sent < size || !in_flight.empty();) {
    if (sent < size && in_flight.size() < kMaxInFlight) {
      const std::string_view part = text_of(blob.bytes).substr(sent, kPartBytes);
      in_flight.push_back(post(runner::UploadPart{std::string(part)}));
      sent += std::ssize(part);
      counter += std::ssize(part);
      if (held.is_in_memory) traffic_.memory_bytes += std::ssize(part);
    } else {
      EW_TRY(in_flight.front()());
      in_flight.pop_front();
      progress_counter_.note_stored(blob.key, stored = std::min(stored + kPartBytes, size));
    }
  }
  return {};
}

}  // namespace edgewise
