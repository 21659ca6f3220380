#pragma once

#include <csignal>
#include <initializer_list>

namespace edgewise {

// Blocks SIGINT, SIGTERM and SIGHUP for its lifetime. A thread that is started meanwhile never gets them.
class DeferredSignals {
 public:
  DeferredSignals() {
    sigset_t stops;
    sigemptyset(&stops);
    for (const int signal : {SIGINT, SIGTERM, SIGHUP}) sigaddset(&stops, signal);
    pthread_sigmask(SIG_BLOCK, &stops, &before_);
  }
  DeferredSignals(const DeferredSignals&) = delete;
  DeferredSignals& operator=(const DeferredSignals&) = delete;
  ~DeferredSignals() { pthread_sigmask(SIG_SETMASK, &before_, nullptr); }

 private:
  sigset_t before_{};
};

}  // namespace edgewise
