#pragma once

#include <poll.h>

#include <deque>

#include "base/descriptor.h"
#include "base/stopwatch.h"
#include "runner/frames.h"

namespace edgewise::runner {

// One end of a stream of frames. It is non-blocking except in await(), so both ends can write at once, and
// can send heartbeats while a large frame arrives. A closed link is a transient error.
class Channel {
 public:
  Channel(Descriptor in, Descriptor out);

  // Queues a frame for flush(), which writes as much as the link will take. A failure empties the queue.
  void post(Frame frame);
  Result<void> flush();
  // Posts a heartbeat, unless something else was sent within `seconds` or is still being sent.
  void keep_alive(double seconds);

  // The next frame, if all of it has arrived. `tensor_bytes` is as for FrameReader.
  Result<std::optional<Frame>> read(int64_t tensor_bytes = 0);
  // The time since a byte last arrived.
  double silent_seconds() const { return last_received_.seconds(); }

  // Adds the poll events that flush() or read() is waiting for.
  void watch(std::vector<pollfd>& events) const;

  // Blocks until everything is sent and a frame has arrived.
  Result<Frame> await(int64_t tensor_bytes = 0);

 private:
  Descriptor in_, out_;
  FrameReader reader_;
  std::deque<std::vector<std::byte>> unsent_;
  size_t sent_ = 0;  // bytes of the first unsent frame
  Stopwatch last_received_, last_sent_;
};

// Returns when one of the events has happened, or after `seconds`.
void wait_for(std::vector<pollfd> events, double seconds);

}  // namespace edgewise::runner
