#include "runner/channel.h"

#include <cerrno>
#include <cstring>

namespace edgewise::runner {
namespace {

constexpr std::array<char, 4> kFrameMagic{'E', 'W', 'R', 'P'};

struct FrameHeader {
  std::array<char, 4> magic = kFrameMagic;
  uint16_t version = kProtocolVersion;
  MessageKind kind = MessageKind::kFailure;
  uint64_t length = 0;
};
static_assert(sizeof(FrameHeader) == 16);

Error broken_link() {
  if (errno == 0 || errno == EPIPE || errno == ECONNRESET) return device_failure("the link was closed");
  return device_failure("the link failed: {}", std::strerror(errno));
}

}  // namespace

Frame failure_frame(const Error& error) {
  return {MessageKind::kFailure,
          Wire::encode(Failure{static_cast<int64_t>(error.kind()), error.message(), error.remedy()})};
}

Error failure_in(const Frame& frame) {
  if (frame.kind != MessageKind::kFailure) return device_failure("a request came in place of a reply");
  const Result<Failure> failure = Wire::decode<Failure>(frame.payload);
  if (!failure.ok()) return failure.error();
  ErrorKind kind = ErrorKind::kDevice;
  for (const ErrorKind known : {ErrorKind::kInvalid, ErrorKind::kUnsupported}) {
    if (failure->kind == static_cast<int64_t>(known)) kind = known;
  }
  return Error(kind, failure->message).hint("{}", failure->remedy);
}

Result<void> Channel::send(const Frame& frame) const {
  const FrameHeader header{.kind = frame.kind, .length = frame.payload.size()};
  if (out_.write_all(std::as_bytes(std::span(&header, 1))) && out_.write_all(frame.payload)) return {};
  return broken_link();
}

Result<Frame> Channel::receive(int64_t tensor_bytes) const {
  FrameHeader header;
  if (!in_.read_all(std::as_writable_bytes(std::span(&header, 1)))) return broken_link();
  if (header.magic != kFrameMagic)
    return device_failure("the other end does not speak the runner's protocol");
  if (header.version != kProtocolVersion) {
    return device_failure("the other end speaks version {} of the runner's protocol, and this one version {}",
                          header.version, kProtocolVersion)
        .hint("use edgewise and edgewise-runner from one build");
  }
  const uint64_t limit = saturating_add(kMaxMessageBytes, tensor_bytes);
  if (header.length > limit) {
    return device_failure("a message of {} bytes is over the limit of {}", header.length, limit);
  }
  Frame frame{header.kind, std::vector<std::byte>(header.length)};
  if (!in_.read_all(frame.payload)) return broken_link();
  return frame;
}

}  // namespace edgewise::runner
