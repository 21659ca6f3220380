#include "targets/devices/settings.h"

#include <algorithm>
#include <cctype>

#include "base/text.h"

namespace edgewise {
namespace {

template <std::string DeviceSettings::*kMember>
Result<void> set_text(DeviceSettings& settings, std::string_view text) {
  settings.*kMember = text;
  return {};
}

template <double DeviceSettings::*kMember, bool kMayBeZero>
Result<void> set_seconds(DeviceSettings& settings, std::string_view text) {
  constexpr double kMin = kMayBeZero ? 0 : 0.1, kMax = 1e6;
  const double seconds = parse_number<double>(text).value_or(-1);
  if (!(seconds >= kMin && seconds <= kMax))
    return invalid("expected seconds from {:g} to {:.0f}, got '{}'", kMin, kMax, text);
  settings.*kMember = seconds;
  return {};
}

Result<void> set_store_limit(DeviceSettings& settings, std::string_view text) {
  settings.store_limit = EW_TRY(parse_size(text));
  return {};
}

Result<void> set_abi(DeviceSettings& settings, std::string_view text) {
  settings.abi = abi_named(text);
  if (settings.abi.empty())
    return invalid("unknown ABI '{}'", text).hint("choose from: x86_64, aarch64, armv7");
  return {};
}

Result<void> set_launcher(DeviceSettings& settings, std::string_view text) {
  settings.launcher.clear();
  for (const std::string_view word : split(text, ' ')) {
    if (!word.empty()) settings.launcher.emplace_back(word);
  }
  return {};
}

bool has_only(std::string_view text, std::string_view marks) {
  return std::ranges::all_of(text,
                             [&](unsigned char c) { return std::isalnum(c) || marks.find(c) != marks.npos; });
}

// The error never repeats the text, which may be the password itself.
Result<void> set_password_variable(DeviceSettings& settings, std::string_view text) {
  if (!has_only(text, "_")) return invalid("expected the name of a variable, without a $");
  settings.password_variable = text;
  return {};
}

Result<void> set_adb_server(DeviceSettings& settings, std::string_view text) {
  const Endpoint server = EW_TRY(Endpoint::parse(text));
  settings.adb_host = server.host;
  settings.adb_port = server.port;
  return {};
}

using Settings = DeviceSettings;

constexpr DeviceOption kDeviceOptions[] = {
    {"ssh-config", "FILE", "In place of ~/.ssh/config", set_text<&Settings::ssh_config>,
     /*is_host_file=*/true},
    {"password-env", "NAME", "The variable that holds the ssh password; default: ssh asks",
     set_password_variable},
    {"adb-server", "HOST:PORT", "An adb server on another machine or port", set_adb_server},
    {"soc", "NAME", "With adb://, only a device with this ro.board.platform", set_text<&Settings::soc>},
    {"abi", "ABI", "x86_64, aarch64 or armv7; default: the device's own", set_abi},
    {"launcher", "WORDS", "A command that starts the runner on the device, such as nice", set_launcher},
    {"device-dir", "DIR", "Where edgewise's folder goes; default: a cache or temporary folder",
     set_text<&Settings::folder>},
    {"store-limit", "SIZE", "The most to store on the device (default 8GB)", set_store_limit},
    {"silence-limit", "S", "Seconds without a heartbeat that count as a lost link (default 30)",
     set_seconds<&Settings::silence_limit, false>},
    {"step-limit", "S", "Seconds for one load or inference (default 600)",
     set_seconds<&Settings::step_limit, false>},
    {"reconnect-limit", "S", "Seconds to keep trying after a lost link (default 60)",
     set_seconds<&Settings::reconnect_limit, true>},
    {"lock-wait", "S", "Seconds to wait for another user of the device (default 3600)",
     set_seconds<&Settings::lock_wait, true>},
};

}  // namespace

std::span<const DeviceOption> device_options() { return kDeviceOptions; }

Result<DeviceSettings> settings_from(const DeviceOptionValues& flags) {
  DeviceSettings settings;
  for (const auto& [name, text] : flags) {
    const DeviceOption* option = std::ranges::find(kDeviceOptions, name, &DeviceOption::name);
    if (option == std::end(kDeviceOptions)) {
      return invalid("unknown option '{}'", name)
          .hint("choose from: {}",
                join(kDeviceOptions, [](const DeviceOption& known) { return known.name; }));
    }
    if (text.empty() || std::ranges::any_of(text, [](unsigned char c) { return c < ' '; }))
      return invalid("{}: expected a value, on one line", name);
    EW_TRY(option->set(settings, text).within("{}", name));
  }
  return settings;
}

std::string_view abi_named(std::string_view name) {
  constexpr std::pair<std::string_view, std::string_view> kNames[] = {
      {"x86_64", "x86_64"}, {"x86-64", "x86_64"},     {"amd64", "x86_64"}, {"aarch64", "aarch64"},
      {"arm64", "aarch64"}, {"arm64-v8a", "aarch64"}, {"armv7", "armv7"},  {"armv7l", "armv7"},
      {"armv8l", "armv7"},  {"armeabi-v7a", "armv7"}, {"armhf", "armv7"}};
  for (const auto& [theirs, ours] : kNames) {
    if (theirs == name) return ours;
  }
  return "";
}

Result<Endpoint> Endpoint::parse(std::string_view text) {
  const bool is_bracketed = text.starts_with('[') && text.find(']') != std::string_view::npos;
  const size_t end = is_bracketed ? text.find(']') + 1 : std::min(text.find(':'), text.size());
  const std::string_view host = is_bracketed ? text.substr(1, end - 2) : text.substr(0, end),
                         rest = text.substr(end);
  if (host.empty() || host.starts_with('-') || !has_only(host, ".-_:%+"))
    return invalid("'{}' is not the name or address of a host", host);
  if (rest.empty()) return Endpoint{std::string(host)};
  if (!rest.starts_with(':') || parse_number<uint16_t>(rest.substr(1)).value_or(0) == 0)
    return invalid("'{}' is not a port", rest.substr(1))
        .hint("write HOST:PORT, with an IPv6 address in brackets");
  return Endpoint{std::string(host), std::string(rest.substr(1))};
}

}  // namespace edgewise
