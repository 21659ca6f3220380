#include "targets/devices/device.h"

#include "targets/devices/host_load.h"

namespace edgewise {
namespace {

void pause_for(double seconds) { std::this_thread::sleep_for(std::chrono::duration<double>(seconds)); }

}  // namespace

Device::Device(Route route, DeviceSettings settings, Notice notice)
    : route_(std::move(route)),
      settings_(std::move(settings)),
      notice_(std::move(notice)),
      holder_(describe_holder()) {}

Result<std::shared_ptr<Device>> Device::open(const Route& route, const DeviceSettings& settings,
                                             Notice notice) {
  auto device = std::make_shared<Device>(route, settings, std::move(notice));
  const auto connect = [&] { return device->connect(); };
  EW_TRY((device->is_remote() ? device->retry(connect) : connect()).within("device '{}'", route.name));
  return device;
}

Result<void> Device::connect() {
  if (link_ && !link_->is_broken()) return {};
  link_.reset();
  ++starts_;
  StartedRunner started = EW_TRY(route_.start(traffic_));
  const RunnerInfo& info = started.info;
  link_ = std::make_unique<Connection>(std::move(started.process), settings_.silence_limit, traffic_,
                                       progress_counter_);
  runner::Machine machine = EW_TRY(link_->call(runner::Hello{settings_.silence_limit, settings_.step_limit,
                                                             info.folder, settings_.store_limit, info.key}));
  if (!info.soc.empty()) machine.soc = info.soc;
  if (connections_++ == 0) {  // other threads may read these from now on
    machine_ = machine;
    runner_ = info;
  }
  if (machine.cpu != machine_.cpu || info.key != runner_.key)
    return loss_.emplace(device_failure("another machine or runner has taken its place"));
  if (starts_ > 1) ++traffic_.reconnects;
  folders_ = info.other_folders;
  if (!info.folder.empty()) folders_.push_back(info.folder);
  return {};
}

// A fault that keeps coming with no progress in between will not pass. Each outage gets its own time.
Result<void> Device::retry(const std::function<Result<void>()>& attempt) {
  constexpr int kMaxFaults = 3, kMinFailedConnects = 2;
  Stopwatch outage;
  for (int faults = 0, failed_connects = 0; !loss_;) {
    const int64_t steps = progress_counter_.steps(), connections = connections_;
    const bool was_connected = link_ && !link_->is_broken();
    Result<void> outcome = attempt();
    if (outcome.ok() || !outcome.error().is_transient()) return outcome;
    if (progress_counter_.steps() > steps) faults = 0;
    if (was_connected || connections_ > connections) {
      ++faults, failed_connects = 0, outage = {};
    } else {
      ++failed_connects;
    }
    const bool is_lost = !link_ || link_->is_broken();
    const bool has_time = is_remote() && outage.seconds() < settings_.reconnect_limit;
    if (faults == kMaxFaults || (failed_connects >= kMinFailedConnects && !has_time)) {
      const Error error = outcome.error()
                              .within("after {} tries", failed_connects ? failed_connects : faults)
                              .transient(false);
      return is_lost ? loss_.emplace(error) : error;
    }
    if (failed_connects <= 1)
      notify(outcome.error().message() + (is_lost ? "; reconnecting" : "; trying again"));
    pause_for(std::min(0.05 * failed_connects * failed_connects, 3.0));
  }
  return *loss_;
}

Result<runner::Lease> Device::acquire_lease(Access access) {
  constexpr double kSecondsBetweenTries = 0.1;
  const bool is_exclusive = access == Access::kExclusive;
  // On this machine, the host's own process holds the shared lock: see HostBusyLock.
  if (access == Access::kNone || (!is_exclusive && !is_remote()))
    return link_->call(runner::Lock{.need = runner::LeaseMode::kNothing});
  const runner::Lock request{is_exclusive ? runner::LeaseMode::kAll : runner::LeaseMode::kShare, holder_};
  std::string announced;
  for (const Stopwatch waited;; pause_for(kSecondsBetweenTries)) {
    runner::Lease lease = EW_TRY(link_->call(request));
    if (lease.is_granted) return lease;
    lease.holder.resize(std::min<size_t>(lease.holder.size(), 255));
    // Without a holder, the lock is changing hands.
    if (waited.seconds() >= settings_.lock_wait + (lease.holder.empty() ? 1 : 0)) {
      return device_failure("{} is in use by {}", name(),
                            lease.holder.empty() ? "another host" : lease.holder)
          .hint("try later, or raise --lock-wait");
    }
    if (!lease.holder.empty() && std::exchange(announced, lease.holder) != lease.holder)
      notify("waiting for " + lease.holder);
  }
}

Result<void> Device::run_session(Access access,
                                 const std::function<Result<void>(const DeviceSession&)>& work) {
  std::optional<HostBusyLock::Pause> pause;
  if (access == Access::kExclusive) pause.emplace();
  return retry([&]() -> Result<void> {
    EW_TRY(connect());
    const Result<runner::Lease> lease = acquire_lease(access);
    Result<void> outcome = lease.ok() ? work({*this, *link_, *lease, progress_counter_}) : lease.error();
    link_->post(runner::Unlock{});
    return outcome;
  });
}

Result<runner::Removed> Device::clean() {
  return with_session(Access::kExclusive,
                      [&](const DeviceSession& on) { return on.link.call(runner::Clean{folders_}); });
}

}  // namespace edgewise
