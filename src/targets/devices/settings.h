// How to treat a device. One table serves the flags, the query of an address and the file of named devices.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "base/error.h"

namespace edgewise {

struct DeviceSettings {
  std::string folder;  // the parent of ours; empty to try the default places
  int64_t store_limit = 8'000'000'000;
  // In seconds.
  double silence_limit = 30, step_limit = 600, reconnect_limit = 60, lock_wait = 3600;
  std::string abi;                    // as in runner::kOwnAbi; empty to ask the device
  std::vector<std::string> launcher;  // the command before the runner's path
  std::string ssh_config, password_variable;
  std::string soc, adb_host, adb_port;
};

struct DeviceOption {
  std::string_view name, value, help;
  Result<void> (*set)(DeviceSettings& settings, std::string_view text);
  bool is_host_file = false;
};

std::span<const DeviceOption> device_options();

// Names and values, as the user wrote them. Of two for one option, the later wins.
using DeviceOptionValues = std::vector<std::pair<std::string, std::string>>;

Result<DeviceSettings> settings_from(const DeviceOptionValues& flags);

// Our name for any of the names that Linux, Debian and Android have for an ABI. Empty for one without a
// runner.
std::string_view abi_named(std::string_view name);

struct Endpoint {
  std::string host, port;  // the port may be empty

  // "host", "host:22", "[::1]:22". It refuses what a tool could take for a flag, or a shell for a command.
  static Result<Endpoint> parse(std::string_view text);
};

}  // namespace edgewise
