// The lock that keeps hosts from disturbing each other's timings. It is a set of record locks on one small
// file that all accounts share, so the kernel frees it when its holder dies, however that happens.
//
// The file is a row of slots, each with the name of whoever locks it. Sharing the device is holding one slot,
// and having it alone is holding all. A gate before them lets one waiter in at a time, so that a stream of
// sharers cannot keep a timing out.
#pragma once

#include "runner/messages.h"

namespace edgewise::runner {

class DeviceLock {
 public:
  // Never waits. Where the lock is not granted, the turn names who is in the way.
  Result<Lease> try_to_take(const Lock& request);
  // Also leaves the queue.
  void release() { file_ = Descriptor(); }

 private:
  Result<bool> take_slots(int64_t first, int64_t count, const std::string& holder) const;
  // Who holds one of these slots; empty if nobody else does.
  std::string blocker(int64_t first, int64_t count, const std::string& holder) const;

  Descriptor file_;
};

}  // namespace edgewise::runner
