#pragma once

#include "base/descriptor.h"
#include "runner/messages.h"

namespace edgewise::runner {

struct Frame {
  MessageKind kind = MessageKind::kFailure;
  std::vector<std::byte> payload;
};

Frame failure_frame(const Error& error);

// One end of a stream of frames. A frame is "EWRP", the protocol's version (2 bytes), the message's kind (2),
// the payload's length (8) and the payload. After an error the stream is out of step, and of no further use.
class Channel {
 public:
  Channel(Descriptor in, Descriptor out) : in_(std::move(in)), out_(std::move(out)) {}

  Result<void> send(const Frame& frame) const;
  // Refuses a payload of more than kMaxMessageBytes + `tensor_bytes` before it allocates any.
  Result<Frame> receive(int64_t tensor_bytes = 0) const;

  // Sends a request and returns the frame that answers it. The errors are those of the link alone.
  template <class Request>
  Result<Frame> exchange(const Request& request, int64_t tensor_bytes = 0) const {
    const Result<void> sent = send({Request::kKind, Wire::encode(request)});
    // A peer that stopped reading may have said why.
    Result<Frame> answer = receive(tensor_bytes);
    if (!sent.ok() && answer.ok() && answer->kind != MessageKind::kFailure) return sent.error();
    return answer;
  }

 private:
  Descriptor in_, out_;
};

// The error that a frame holds in place of a reply.
Error failure_in(const Frame& frame);

template <class Reply>
Result<Reply> reply_in(const Frame& frame) {
  if (frame.kind != MessageKind::kReply) return failure_in(frame);
  return Wire::decode<Reply>(frame.payload);
}

}  // namespace edgewise::runner
