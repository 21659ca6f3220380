#include "runner/channel.h"

#include <unistd.h>

#include <cerrno>
#include <cmath>
#include <cstring>

namespace edgewise::runner {
namespace {

bool must_wait() { return errno == EAGAIN || errno == EINTR; }

Error broken_link() {
  if (errno == 0 || errno == EPIPE || errno == ECONNRESET)
    return device_failure("the link was closed").transient();
  return device_failure("the link failed: {}", std::strerror(errno)).transient();
}

}  // namespace

Channel::Channel(Descriptor in, Descriptor out) : in_(std::move(in)), out_(std::move(out)) {
  in_.never_block();
  out_.never_block();
}

void Channel::post(Frame frame) {
  const FrameHeader header{.kind = frame.kind, .request = frame.request, .length = frame.payload.size()};
  const std::span<const std::byte> head = std::as_bytes(std::span(&header, 1));
  // A small frame is one write, and so one packet. A large one is not worth copying for that.
  constexpr size_t kMaxJoinedBytes = 64 << 10;
  if (frame.payload.size() > kMaxJoinedBytes) {
    unsent_.emplace_back(head.begin(), head.end());
  } else {
    frame.payload.insert(frame.payload.begin(), head.begin(), head.end());
  }
  unsent_.push_back(std::move(frame.payload));
  last_sent_ = {};
}

Result<void> Channel::flush() {
  while (!unsent_.empty()) {
    const ssize_t count = write(out_.get(), unsent_.front().data() + sent_, unsent_.front().size() - sent_);
    if (count < 0 && must_wait()) return {};
    if (count < 0) {
      const Error error = broken_link();
      unsent_.clear();
      sent_ = 0;
      return error;
    }
    sent_ += count;
    if (sent_ < unsent_.front().size()) continue;
    unsent_.pop_front();
    sent_ = 0;
  }
  return {};
}

void Channel::keep_alive(double seconds) {
  if (unsent_.empty() && last_sent_.seconds() >= seconds) post({});
}

Result<std::optional<Frame>> Channel::read(int64_t tensor_bytes) {
  for (;;) {
    const std::span<std::byte> room = reader_.room();
    errno = 0;
    const ssize_t count = ::read(in_.get(), room.data(), room.size());
    if (count < 0 && must_wait()) return std::optional<Frame>();
    if (count <= 0) return broken_link();
    last_received_ = {};
    if (std::optional<Frame> frame = EW_TRY(reader_.advance(count, tensor_bytes))) return frame;
  }
}

void Channel::watch(std::vector<pollfd>& events) const {
  events.push_back({.fd = in_.get(), .events = POLLIN});
  if (!unsent_.empty()) events.push_back({.fd = out_.get(), .events = POLLOUT});
}

Result<Frame> Channel::await(int64_t tensor_bytes) {
  constexpr double kAnHour = 3600;
  for (;;) {
    EW_TRY(flush());
    if (!unsent_.empty()) {
      wait_for({{.fd = out_.get(), .events = POLLOUT}}, kAnHour);
    } else if (std::optional<Frame> frame = EW_TRY(read(tensor_bytes))) {
      return std::move(*frame);
    } else {
      wait_for({{.fd = in_.get(), .events = POLLIN}}, kAnHour);
    }
  }
}

void wait_for(std::vector<pollfd> events, double seconds) {
  poll(events.data(), events.size(), static_cast<int>(std::ceil(std::clamp(seconds, 0.0, 1e6) * 1000)));
}

}  // namespace edgewise::runner
