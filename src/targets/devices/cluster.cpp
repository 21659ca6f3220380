#include "targets/devices/cluster.h"

#include <unistd.h>

#include <cstring>

#include "base/stopwatch.h"
#include "host/python.h"
#include "targets/devices/address.h"

namespace edgewise {
namespace {

// The relay first sends a RunnerInfo, after its size. Nothing follows until the host sends a request.
Result<RunnerInfo> read_info(Process& tunnel, double timeout) {
  std::string text;
  for (const Stopwatch watch; tunnel.read_output(text, 1);) {
    uint32_t size = 0;
    if (text.size() >= sizeof size) std::memcpy(&size, text.data(), sizeof size);
    if (size > 0 && text.size() >= sizeof size + size)
      return Serializer::decode<RunnerInfo>(bytes_of(text).subspan(sizeof size));
    if (watch.seconds() > timeout)
      return device_failure("the cluster did not grant it in {:g} s", timeout)
          .hint("try later, or raise --lock-wait");
  }
  tunnel.stop();
  return device_failure("{}", tunnel.stderr_tail());
}

}  // namespace

Result<Routes> cluster_routes(std::string_view location, const DeviceSettings& settings) {
  if (location.empty())
    return invalid("it names no device").hint("write cluster://NAME, for the resource edgewise:NAME");
  if (!settings.soc.empty() || !settings.abi.empty() || !settings.launcher.empty())
    return invalid("--soc, --abi and --launcher cannot apply to it")
        .hint("put them in its node's devices file");
  EW_TRY(kClusterExtra.check());
  const double timeout = settings.lock_wait + settings.silence_limit;
  const Launch launch = python_launch({"-m", "edgewise._tunnel", std::string(location)});
  const auto start = [launch, timeout,
                      was_reached = false](Traffic& /*traffic*/) mutable -> Result<StartedRunner> {
    std::unique_ptr<Process> tunnel = EW_TRY(Process::start(launch));
    const Result<RunnerInfo> info = read_info(*tunnel, timeout);
    if (!info.ok()) return info.error().transient(was_reached);
    was_reached = true;
    return StartedRunner{std::move(tunnel), *info};
  };
  return Routes{{.start = start, .is_remote = true}};
}

Result<void> relay_runner(const std::string& device) {
  Traffic traffic;
  const StartedRunner started = EW_TRY(EW_TRY(route_to(device)).start(traffic));
  const Bytes info = Serializer::encode(started.info);
  const auto size = static_cast<uint32_t>(info.size());
  const Descriptor from_host(STDIN_FILENO), to_host(STDOUT_FILENO);
  from_host.never_block();

  Process& process = *started.process;
  std::string up(text_of(std::as_bytes(std::span(&size, 1)))), down;
  up += text_of(info);
  // Neither direction may wait for the other, or a large request and a large reply could block each other.
  while (to_host.write_all(bytes_of(up))) {
    std::vector<pollfd> events = {{.fd = process.output.get(), .events = POLLIN},
                                  down.empty() ? pollfd{.fd = from_host.get(), .events = POLLIN}
                                               : pollfd{.fd = process.input.get(), .events = POLLOUT}};
    process.wait_for(events, 1);
    up.clear();
    if (down.empty() && !read_available(from_host, down)) return {};
    if (!read_available(process.output, up))
      return device_failure("its runner has ended: {}", process.stderr_tail());
    if (!down.empty())
      down.erase(0, std::max<ssize_t>(write(process.input.get(), down.data(), down.size()), 0));
  }
  return {};
}

}  // namespace edgewise
