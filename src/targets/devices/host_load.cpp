#include "targets/devices/host_load.h"

#include <pwd.h>
#include <unistd.h>

#include <random>
#include <thread>

#include "base/stopwatch.h"
#include "runner/device_lock.h"
#include "targets/devices/settings.h"

namespace edgewise {
namespace {

// The kernel keeps such locks by process, so there can be only one.
struct HostShare {
  runner::DeviceLock lock;
  int loads = 0;
  Notice notice;

  static HostShare& get() {
    static HostShare share;
    return share;
  }

  void take() {
    const runner::Lock request{runner::LeaseMode::kShare, describe_holder()};
    bool has_announced = false;
    for (const Stopwatch waited; waited.seconds() < DeviceSettings{}.lock_wait;) {
      const Result<runner::Lease> lease = lock.try_to_take(request);
      if (lease.ok() && lease->is_granted) return;
      if (!lease.ok()) break;
      if (waited.seconds() > 2 && !lease->holder.empty() && !std::exchange(has_announced, true))
        notice(fmt::format("waiting for {}, which is timing on this machine", lease->holder));
      std::this_thread::sleep_for(std::chrono::milliseconds(50));
    }
    lock.release();
  }
};

}  // namespace

HostBusyLock::HostBusyLock(const Notice& notice, bool is_heavy) : is_heavy_(is_heavy) {
  HostShare& share = HostShare::get();
  if (!is_heavy || share.loads++ > 0) return;
  share.notice = notice;
  share.take();
}

HostBusyLock::~HostBusyLock() {
  if (HostShare& share = HostShare::get(); is_heavy_ && --share.loads == 0) share.lock.release();
}

HostBusyLock::Pause::Pause() {
  if (HostShare& share = HostShare::get(); share.loads > 0) share.lock.release();
}

HostBusyLock::Pause::~Pause() {
  if (HostShare& share = HostShare::get(); share.loads > 0) share.take();
}

// The random part tells one device's runners from any other's.
std::string describe_holder() {
  std::array<char, 65> host{};
  gethostname(host.data(), host.size() - 1);
  const passwd* user = getpwuid(geteuid());
  return fmt::format("{}@{} (process {}, {:08x})", user ? user->pw_name : std::to_string(geteuid()),
                     host.data(), getpid(), std::random_device()());
}

}  // namespace edgewise
