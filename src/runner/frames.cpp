#include "runner/frames.h"

namespace edgewise::runner {
namespace {

// The magic and the version come first in every protocol version, so they are checked as soon as they arrive.
Result<void> check_header(const FrameHeader& header, size_t filled, int64_t tensor_bytes) {
  if (filled >= offsetof(FrameHeader, version) && header.magic != FrameHeader{}.magic)
    return device_failure("the other end does not speak the runner's protocol");
  if (filled >= offsetof(FrameHeader, kind) && header.version != kProtocolVersion) {
    return device_failure("the other end speaks version {} of the runner's protocol, and this one version {}",
                          header.version, kProtocolVersion)
        .hint("use edgewise and its runners from one build");
  }
  const uint64_t limit = std::min<int64_t>(saturating_add(kMaxMessageBytes, tensor_bytes), PTRDIFF_MAX);
  if (filled == sizeof header && header.length > limit)
    return device_failure("a message of {} bytes is over the limit of {}", header.length, limit);
  return {};
}

}  // namespace

std::span<std::byte> FrameReader::room() {
  if (filled_ < sizeof header_) return std::as_writable_bytes(std::span(&header_, 1)).subspan(filled_);
  return std::span(payload_).subspan(filled_ - sizeof header_);
}

Result<std::optional<Frame>> FrameReader::advance(size_t count, int64_t tensor_bytes) {
  filled_ += count;
  if (filled_ <= sizeof header_) EW_TRY(check_header(header_, filled_, tensor_bytes));
  if (filled_ == sizeof header_) payload_.resize(header_.length);
  if (filled_ < sizeof header_ + payload_.size()) return std::optional<Frame>();
  filled_ = 0;
  return std::optional(Frame{header_.kind, header_.request, std::exchange(payload_, {})});
}

Frame failure_frame(uint64_t request, const Error& error) {
  return {MessageKind::kFailure, request,
          Serializer::encode(Failure{static_cast<int64_t>(error.kind()), error.message(), error.remedy(),
                                     error.is_transient(), error.log()})};
}

Error failure_in(const Frame& frame) {
  constexpr size_t kMaxTextBytes = 2000;
  if (frame.kind != MessageKind::kFailure) return device_failure("a request came in place of a reply");
  const Result<Failure> failure = Serializer::decode<Failure>(frame.payload);
  if (!failure.ok()) return failure.error();
  ErrorKind kind = ErrorKind::kDevice;
  for (const ErrorKind known : {ErrorKind::kInvalid, ErrorKind::kUnsupported}) {
    if (failure->kind == static_cast<int64_t>(known)) kind = known;
  }
  return Error(kind, failure->message.substr(0, kMaxTextBytes))
      .hint("{}", failure->remedy.substr(0, kMaxTextBytes))
      .transient(failure->is_transient)
      .with_log(failure->log);
}

}  // namespace edgewise::runner
