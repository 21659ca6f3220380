// The lock that keeps hosts from disturbing each other's timings. It is a set of record locks on one small
// file that all accounts share, so the kernel frees it when its holder dies, however that happens.
//
// The file is a row of slots, each with the name of its holder. A shared lease holds one slot, and an
// exclusive lease holds all. A gate slot admits one waiter at a time, so that a timing is never starved.
#pragma once

#include "runner/messages.h"

namespace edgewise::runner {

class DeviceLock {
 public:
  // Never waits. A lease that is not granted names the current holder.
  Result<Lease> try_to_take(const Lock& request);
  // Also gives up the gate, if this process was waiting there.
  void release() { file_ = Descriptor(); }

 private:
  Result<bool> take_slots(int64_t first, int64_t count, const std::string& holder) const;
  // The holder of one of these slots; empty if no other process holds any.
  std::string blocker(int64_t first, int64_t count, const std::string& holder) const;

  Descriptor file_;
};

}  // namespace edgewise::runner
