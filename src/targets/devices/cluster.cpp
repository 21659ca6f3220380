#include "targets/devices/cluster.h"

#include <unistd.h>

#include <cstring>

#include "base/stopwatch.h"
#include "host/python.h"
#include "targets/devices/address.h"

namespace edgewise {
namespace {

// What the relay says first, after its size. Nothing follows until the host speaks.
struct Introduction {
  Hash key;
  std::string folder, soc;
  std::vector<std::string> other_folders, launcher;
  bool is_emulated = false;

  void fields(Serializer& visit) { visit(key, folder, soc, other_folders, launcher, is_emulated); }
};

class ClusterRoute : public Route {
 public:
  ClusterRoute(std::string device, double patience) : device_(std::move(device)), patience_(patience) {}

  bool is_remote() const override { return true; }

  Result<StartedRunner> start(Traffic& /*traffic*/) override {
    std::unique_ptr<Process> tunnel = EW_TRY(Process::start(
        {python_command({"-m", "edgewise._tunnel", device_}), {std::string(kSafePythonPath)}}));
    const Result<Introduction> said = await_introduction(*tunnel);
    if (!said.ok()) return said.error().transient(was_reached_);
    was_reached_ = true;
    return StartedRunner{std::move(tunnel), said->key,         said->folder,  said->other_folders,
                         said->soc,         said->is_emulated, said->launcher};
  }

 private:
  Result<Introduction> await_introduction(Process& tunnel) const {
    std::string text;
    for (const Stopwatch watch; read_available(tunnel.output, text); tunnel.read_errors()) {
      uint32_t size = 0;
      if (text.size() >= sizeof size) std::memcpy(&size, text.data(), sizeof size);
      if (size > 0 && text.size() >= sizeof size + size)
        return Serializer::decode<Introduction>(bytes_of(text).subspan(sizeof size));
      if (watch.seconds() > patience_)
        return device_failure("the cluster did not grant it in {:g} s", patience_)
            .hint("try later, or raise --lock-wait");
      std::vector<pollfd> events = {{.fd = tunnel.output.get(), .events = POLLIN}};
      tunnel.watch_errors(events);
      runner::wait_for(events, 1);
    }
    tunnel.stop();
    return device_failure("{}", tunnel.last_words());
  }

  std::string device_;
  double patience_;
  bool was_reached_ = false;
};

}  // namespace

Result<std::vector<NamedRoute>> cluster_routes(std::string_view place, const DeviceSettings& settings) {
  if (place.empty())
    return invalid("it names no device").hint("write cluster://NAME, for the resource edgewise:NAME");
  if (!settings.soc.empty() || !settings.abi.empty() || !settings.launcher.empty())
    return invalid("--soc, --abi and --launcher cannot apply to it")
        .hint("put them in its node's devices file");
  EW_TRY(kClusterExtra.check());
  const double patience = settings.lock_wait + settings.silence_limit;
  return std::vector<NamedRoute>{{"", std::make_shared<ClusterRoute>(std::string(place), patience)}};
}

Result<void> relay_runner(const std::string& device) {
  Traffic traffic;
  const std::shared_ptr<Route> route = EW_TRY(route_to(device));
  const StartedRunner started = EW_TRY(route->start(traffic));
  const Bytes introduction =
      Serializer::encode(Introduction{started.key, started.folder, started.soc, started.other_folders,
                                      started.launcher, started.is_emulated});
  const auto size = static_cast<uint32_t>(introduction.size());
  const Descriptor from_host(STDIN_FILENO), to_host(STDOUT_FILENO);
  from_host.never_block();

  Process& process = *started.process;
  std::string up(text_of(std::as_bytes(std::span(&size, 1)))), down;
  up += text_of(introduction);
  // Neither direction may wait for the other, or a large request and a large reply could block each other.
  while (to_host.write_all(bytes_of(up))) {
    std::vector<pollfd> events = {{.fd = process.output.get(), .events = POLLIN},
                                  down.empty() ? pollfd{.fd = from_host.get(), .events = POLLIN}
                                               : pollfd{.fd = process.input.get(), .events = POLLOUT}};
    process.watch_errors(events);
    runner::wait_for(events, 1);
    process.read_errors();
    up.clear();
    if (down.empty() && !read_available(from_host, down)) return {};
    if (!read_available(process.output, up))
      return device_failure("its runner has ended: {}", process.last_words());
    if (!down.empty())
      down.erase(0, std::max<ssize_t>(write(process.input.get(), down.data(), down.size()), 0));
  }
  return {};
}

}  // namespace edgewise
