// Heavy work on this machine takes the host's lock in shared mode, so that no other edgewise times anything
// here meanwhile.
#pragma once

#include "base/progress.h"

namespace edgewise {

// The process holds the shared lock while any HostBusyLock with `is_heavy` lives. It goes on without the lock
// if that cannot be had within an hour. Not thread-safe.
class HostBusyLock {
 public:
  HostBusyLock(const Notice& notice, bool is_heavy);
  HostBusyLock(const HostBusyLock&) = delete;
  HostBusyLock& operator=(const HostBusyLock&) = delete;
  ~HostBusyLock();

  // Releases the lock for a while, as the process must before it takes a timing of its own.
  class Pause {
   public:
    Pause();
    Pause(const Pause&) = delete;
    Pause& operator=(const Pause&) = delete;
    ~Pause();
  };

 private:
  bool is_heavy_;
};

// The lock holder's name, as other users see it. It is unique for each call.
std::string describe_holder();

}  // namespace edgewise
