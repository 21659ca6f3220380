// Heavy work on this machine takes a share of its lock, so that no other edgewise times anything here
// meanwhile.
#pragma once

#include "base/progress.h"

namespace edgewise {

// The process holds the share for as long as a heavy one lives. It does without where the lock cannot be had
// in an hour, or at all. One thread at a time may use them.
class HostLoad {
 public:
  HostLoad(const Notice& notice, bool is_heavy);
  HostLoad(const HostLoad&) = delete;
  HostLoad& operator=(const HostLoad&) = delete;
  ~HostLoad();

  // Gives up the share for a while, as the process must before it takes a timing of its own.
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

// How others are told who holds a lock. It differs at each call.
std::string describe_holder();

}  // namespace edgewise
