// A frame is "EWRP", the protocol's version (2 bytes), the message's kind (2), the request's number (8), the
// payload's length (8) and the payload.
#pragma once

#include "runner/onnxruntime_messages.h"
#include "runner/opencl_messages.h"

namespace edgewise::runner {

// The kinds after these are those of the requests, in the order of `Requests`.
enum class MessageKind : uint16_t { kFailure, kReply, kHeartbeat, kFirstRequest };

template <class... All>
struct RequestList {
  template <class Request>
  static MessageKind kind_of() {
    constexpr bool kIsSame[] = {std::is_same_v<Request, All>...};
    static_assert((std::is_same_v<Request, All> || ...));
    const auto index = std::find(kIsSame, kIsSame + sizeof...(All), true) - kIsSame;
    return static_cast<MessageKind>(static_cast<int>(MessageKind::kFirstRequest) + index);
  }

  // Calls `visit` with a null pointer to the request type of this kind. False if there is no such type.
  static bool dispatch(MessageKind kind, const auto& visit) {
    return ((kind == kind_of<All>() && (visit(static_cast<const All*>(nullptr)), true)) || ...);
  }
};

using Requests = RequestList<Hello, Lock, Unlock, BeginUpload, UploadPart, Clean, Load, Unload, Run,
                             Benchmark, Open, Put, Stage, Execute, Gather, Fetch, ExecDynamic, FindLibrary,
                             LoadOnnx, EndSession, FindOpencl, LoadOpencl, FetchOpenclCaches>;

struct FrameHeader {
  std::array<char, 4> magic{'E', 'W', 'R', 'P'};
  uint16_t version = kProtocolVersion;
  MessageKind kind = MessageKind::kFailure;
  uint64_t request = 0;
  uint64_t length = 0;
};
static_assert(sizeof(FrameHeader) == 24);

struct Frame {
  MessageKind kind = MessageKind::kHeartbeat;
  uint64_t request = 0;
  std::vector<std::byte> payload;
};

// Assembles frames from bytes as they arrive. After an error the stream is of no further use.
class FrameReader {
 public:
  // The buffer for the next bytes. It is never empty, and never reaches into the next frame.
  std::span<std::byte> room();
  // Takes `count` bytes that were written to room(). Refuses a payload of more than kMaxMessageBytes +
  // `tensor_bytes` before allocating it.
  Result<std::optional<Frame>> advance(size_t count, int64_t tensor_bytes);

 private:
  FrameHeader header_;
  std::vector<std::byte> payload_;
  size_t filled_ = 0;  // of the header and then the payload
};

inline Error out_of_memory() {
  return device_failure("the device is out of memory").hint("use a smaller model, shape or batch");
}

Frame failure_frame(uint64_t request, const Error& error);
// The error that a frame holds in place of a reply.
Error failure_in(const Frame& frame);

template <class Reply>
Frame reply_frame(uint64_t request, Result<Reply> reply) {
  if (!reply.ok()) return failure_frame(request, reply.error());
  return {MessageKind::kReply, request, Serializer::encode(reply.take())};
}

template <class Reply>
Result<Reply> reply_in(const Frame& frame) {
  if (frame.kind != MessageKind::kReply) return failure_in(frame);
  return Serializer::decode<Reply>(frame.payload);
}

// Answers a request with the result of handle(request). The standard library reports a lack of memory or of
// threads by throwing, which becomes a Failure.
template <class Request, class Handle>
Frame answer(const Frame& frame, const Handle& handle) {
  try {
    const Result<Request> request = Serializer::decode<Request>(frame.payload);
    return reply_frame<typename Request::Reply>(frame.request,
                                                request.ok() ? handle(*request) : request.error());
  } catch (const std::bad_alloc&) {
    return failure_frame(frame.request, out_of_memory());
  } catch (const std::exception& exception) {
    return failure_frame(frame.request, device_failure("the runner failed: {}", exception.what()));
  }
}

}  // namespace edgewise::runner
