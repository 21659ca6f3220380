#pragma once

#include <poll.h>

#include <deque>

#include "base/descriptor.h"
#include "base/stopwatch.h"
#include "runner/frames.h"

namespace edgewise::runner {

// One end of a stream of frames. It never waits unless asked to, so both ends can write at once, and can keep
// time while a large frame trickles through. A closed link is a transient error.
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
  // Since a byte last arrived.
  double silent_seconds() const { return heard_.seconds(); }

  // Adds what must happen before flush() or read() can get further.
  void watch(std::vector<pollfd>& events) const;

  // For an end with nothing else to do: waits until all is sent and a frame has come.
  Result<Frame> await(int64_t tensor_bytes = 0);

 private:
  Descriptor in_, out_;
  FrameReader reader_;
  std::deque<std::vector<std::byte>> unsent_;
  size_t sent_ = 0;  // of the first of those
  Stopwatch heard_, spoke_;
};

// Returns when one of the events has happened, or after `seconds`.
void wait_for(std::vector<pollfd> events, double seconds);

}  // namespace edgewise::runner
