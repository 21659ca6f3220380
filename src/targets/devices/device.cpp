#include "targets/devices/device.h"

#include "targets/devices/host_load.h"

namespace edgewise {
namespace {

void pause_for(double seconds) { std::this_thread::sleep_for(std::chrono::duration<double>(seconds)); }

}  // namespace

Device::Device(const NamedRoute& route, DeviceSettings settings, Notice notice)
    : name_(route.name),
      resolved_address_(route.resolved_address),
      route_(route.route),
      settings_(std::move(settings)),
      notice_(std::move(notice)),
      holder_(describe_holder()) {}

Result<std::shared_ptr<Device>> Device::open(const NamedRoute& route, const DeviceSettings& settings,
                                             Notice notice) {
  auto device = std::make_shared<Device>(route, settings, std::move(notice));
  const auto connect = [&] { return device->connect(); };
  EW_TRY((device->is_remote() ? device->persist(connect) : connect()).within("device '{}'", route.name));
  return device;
}

Result<void> Device::connect() {
  if (link_ && !link_->is_broken()) return {};
  link_.reset();
  ++starts_;
  StartedRunner started = EW_TRY(route_->start(traffic_));
  link_ = std::make_unique<Connection>(std::move(started.process), settings_.silence_limit, traffic_,
                                       progress_counter_);
  runner::Machine machine = EW_TRY(link_->call(runner::Hello{
      settings_.silence_limit, settings_.step_limit, started.folder, settings_.store_limit, started.key}));
  if (!started.soc.empty()) machine.soc = started.soc;
  if (connections_++ == 0) {  // other threads may read these from now on
    machine_ = machine;
    runner_key_ = started.key;
    folder_ = started.folder;
    is_emulated_ = started.is_emulated;
    if (is_emulated_) emulator_ = started.launcher;
  }
  if (machine.cpu != machine_.cpu || started.key != runner_key_)
    return loss_.emplace(device_failure("another machine or runner has taken its place"));
  if (starts_ > 1) ++traffic_.reconnects;
  folders_ = started.other_folders;
  if (!started.folder.empty()) folders_.push_back(started.folder);
  return {};
}

// A fault that keeps coming with no headway in between will not pass. Each outage gets its own time.
Result<void> Device::persist(const std::function<Result<void>()>& attempt) {
  constexpr int kMostFaults = 3, kLeastMisses = 2;
  Stopwatch outage;
  for (int faults = 0, misses = 0; !loss_;) {
    const int64_t steps = progress_counter_.steps(), connections = connections_;
    const bool was_connected = link_ && !link_->is_broken();
    Result<void> outcome = attempt();
    if (outcome.ok() || !outcome.error().is_transient()) return outcome;
    if (progress_counter_.steps() > steps) faults = 0;
    if (was_connected || connections_ > connections) {
      ++faults, misses = 0, outage = {};
    } else {
      ++misses;
    }
    const bool is_lost = !link_ || link_->is_broken();
    const bool has_time = is_remote() && outage.seconds() < settings_.reconnect_limit;
    if (faults == kMostFaults || (misses >= kLeastMisses && !has_time)) {
      const Error error = outcome.error().within("after {} tries", misses ? misses : faults).transient(false);
      return is_lost ? loss_.emplace(error) : error;
    }
    if (misses <= 1) notify(outcome.error().message() + (is_lost ? "; reconnecting" : "; trying again"));
    pause_for(std::min(0.05 * misses * misses, 3.0));
  }
  return *loss_;
}

Result<runner::Lease> Device::acquire_lease(Access access) {
  constexpr double kSecondsBetweenTries = 0.1;
  const bool is_sole = access == Access::kExclusive;
  // On this machine, the host's own process holds the share: see HostLoad.
  if (access == Access::kNone || (!is_sole && !is_remote()))
    return link_->call(runner::Lock{.need = runner::Need::kNothing});
  const runner::Lock request{is_sole ? runner::Need::kAll : runner::Need::kShare, holder_};
  std::string told;
  for (const Stopwatch waited;; pause_for(kSecondsBetweenTries)) {
    runner::Lease turn = EW_TRY(link_->call(request));
    if (turn.is_granted) return turn;
    turn.holder.resize(std::min<size_t>(turn.holder.size(), 255));
    // Without a holder, the lock is changing hands.
    if (waited.seconds() >= settings_.lock_wait + (turn.holder.empty() ? 1 : 0)) {
      return device_failure("{} is in use by {}", name_, turn.holder.empty() ? "another host" : turn.holder)
          .hint("try later, or raise --lock-wait");
    }
    if (!turn.holder.empty() && std::exchange(told, turn.holder) != turn.holder)
      notify("waiting for " + turn.holder);
  }
}

Result<void> Device::run_session(Access access,
                                 const std::function<Result<void>(const DeviceSession&)>& work) {
  std::optional<HostLoad::Pause> pause;
  if (access == Access::kExclusive) pause.emplace();
  return persist([&]() -> Result<void> {
    EW_TRY(connect());
    const Result<runner::Lease> turn = acquire_lease(access);
    Result<void> outcome = turn.ok() ? work({*link_, *turn, progress_counter_}) : turn.error();
    link_->post(runner::Unlock{});
    return outcome;
  });
}

Result<runner::Removed> Device::clean() {
  return with_session(Access::kExclusive,
                      [&](const DeviceSession& on) { return on.link.call(runner::Clean{folders_}); });
}

}  // namespace edgewise
