// A device is a machine that we can reach. What runs there is a back end's business.
#pragma once

#include "base/progress.h"
#include "targets/devices/connection.h"

namespace edgewise {

// The device, for as long as its lock is held.
struct DeviceSession {
  Connection& link;
  runner::Lease lease;
  ProgressCounter& progress_counter;  // work that is kept says so here, and earns further tries
};

enum class Access {
  kNone,    // for a question, which need not wait for anyone
  kShared,  // with anything but a timing
  kExclusive,
};

// One thread at a time may use it.
class Device {
 public:
  // Connects. `notice` hears of waits and reconnections.
  static Result<std::shared_ptr<Device>> open(const NamedRoute& route, const DeviceSettings& settings,
                                              Notice notice);

  Device(const NamedRoute& route, DeviceSettings settings, Notice notice);

  const std::string& name() const { return name_; }
  // Without the options of its address.
  std::string base_name() const { return name_.substr(0, name_.find('?')); }
  const std::string& resolved_address() const { return resolved_address_; }
  bool is_remote() const { return route_->is_remote(); }
  // An emulator's results are its CPU's, but its times and memory are not.
  bool is_emulated() const { return is_emulated_; }
  // The words before a program of the runner's ABI. None unless it is emulated.
  const std::vector<std::string>& emulator() const { return emulator_; }
  bool is_over_adb() const { return route_->is_adb(); }
  double step_limit() const { return settings_.step_limit; }
  const runner::Machine& machine() const { return machine_; }
  const Hash& runner_key() const { return runner_key_; }
  const std::string& folder() const { return folder_; }
  const Traffic& traffic() const { return traffic_; }

  // Fails once the device has been given up.
  Result<void> check_not_lost() const { return loss_ ? loss_->within("device '{}'", name_) : Result<void>(); }
  // Passes a remark about this device to the user.
  void notify(std::string_view remark) const { notice_(fmt::format("{}: {}", name_, remark)); }

  // Takes the lock and does the work. After a transient failure it reconnects if need be, and calls `work`
  // again, which should keep what it has finished. Engines must not outlive the call that made them.
  template <class Work>
  std::invoke_result_t<Work, const DeviceSession&> with_session(Access access, const Work& work) {
    std::optional<std::invoke_result_t<Work, const DeviceSession&>> result;
    EW_TRY(run_session(access, [&](const DeviceSession& session) -> Result<void> {
      if (!result.emplace(work(session)).ok()) return result->error();
      return {};
    }));
    return std::move(*result);
  }

  // Removes all that we keep there.
  Result<runner::Removed> clean();

 private:
  Result<void> run_session(Access access, const std::function<Result<void>(const DeviceSession&)>& work);
  Result<void> connect();
  Result<runner::Lease> acquire_lease(Access access);
  Result<void> persist(const std::function<Result<void>()>& attempt);

  std::string name_, resolved_address_;
  std::shared_ptr<Route> route_;
  DeviceSettings settings_;
  Notice notice_;
  std::string holder_;  // what others are told of us
  runner::Machine machine_;
  Hash runner_key_;
  std::string folder_;
  std::vector<std::string> folders_;  // all of ours there
  bool is_emulated_ = false;
  std::vector<std::string> emulator_;
  Traffic traffic_;
  ProgressCounter progress_counter_;
  int64_t starts_ = 0, connections_ = 0;  // tried, and made
  std::unique_ptr<Connection> link_;
  std::optional<Error> loss_;  // once it has been given up, so that later work does not wait for it again
};

}  // namespace edgewise
