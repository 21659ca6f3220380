// A device is a machine that we can reach. What runs there is a back end's business.
#pragma once

#include "base/progress.h"
#include "targets/devices/connection.h"

namespace edgewise {

class Device;

// The use of a device, for as long as its lock is held.
struct DeviceSession {
  const Device& device;
  Connection& link;
  runner::Lease lease;
  ProgressCounter& progress_counter;  // work that saves its progress counts it here, and earns more retries
};

enum class Access {
  kNone,    // for a probe, which need not wait for anyone
  kShared,  // with anything but a timing
  kExclusive,
};

// One thread at a time may use it.
class Device {
 public:
  // Connects. `notice` hears of waits and reconnections.
  static Result<std::shared_ptr<Device>> open(const Route& route, const DeviceSettings& settings,
                                              Notice notice);

  Device(Route route, DeviceSettings settings, Notice notice);

  const std::string& name() const { return route_.name; }
  // The name without its address's options.
  std::string base_name() const { return name().substr(0, name().find('?')); }
  const std::string& resolved_address() const { return route_.resolved_address; }
  bool is_remote() const { return route_.is_remote; }
  // An emulator's results are its CPU's, but its times and memory are not.
  bool is_emulated() const { return runner_.is_emulated; }
  // The command that runs a program of the runner's ABI. Empty unless the device is emulated.
  std::vector<std::string> emulator() const {
    return is_emulated() ? runner_.launcher : std::vector<std::string>();
  }
  bool is_over_adb() const { return route_.is_adb; }
  double step_limit() const { return settings_.step_limit; }
  const runner::Machine& machine() const { return machine_; }
  const Hash& runner_key() const { return runner_.key; }
  const std::string& folder() const { return runner_.folder; }
  const Traffic& traffic() const { return traffic_; }

  // Fails once the device has been given up.
  Result<void> check_not_lost() const {
    return loss_ ? loss_->within("device '{}'", name()) : Result<void>();
  }
  // Passes a note about this device to the user.
  void notify(std::string_view note) const { notice_(fmt::format("{}: {}", name(), note)); }

  // Takes the lock and does the work. After a transient failure it reconnects if need be, and calls `work`
  // again, which should keep what it has finished. Engines must be gone before the next call, which may
  // reconnect.
  template <class Work>
  std::invoke_result_t<Work, const DeviceSession&> with_session(Access access, const Work& work) {
    std::optional<std::invoke_result_t<Work, const DeviceSession&>> result;
    EW_TRY(run_session(access, [&](const DeviceSession& session) -> Result<void> {
      if (!result.emplace(work(session)).ok()) return result->error();
      return {};
    }));
    return std::move(*result);
  }

  // Removes all our files from the device.
  Result<runner::Removed> clean();

 private:
  Result<void> run_session(Access access, const std::function<Result<void>(const DeviceSession&)>& work);
  Result<void> connect();
  Result<runner::Lease> acquire_lease(Access access);
  Result<void> retry(const std::function<Result<void>()>& attempt);

  Route route_;
  DeviceSettings settings_;
  Notice notice_;
  std::string holder_;  // how the lock's other users see this host
  runner::Machine machine_;
  RunnerInfo runner_;                 // of the first connection
  std::vector<std::string> folders_;  // all of ours on the device
  Traffic traffic_;
  ProgressCounter progress_counter_;
  int64_t starts_ = 0, connections_ = 0;  // tried, and made
  std::unique_ptr<Connection> link_;
  std::optional<Error> loss_;  // once it has been given up, so that later work does not wait for it again
};

}  // namespace edgewise
