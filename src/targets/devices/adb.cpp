// adb://SERIAL, through the user's own client. adb:// alone is the one device that is attached, or the first
// that has the SoC and ABI of the settings; adb://* is all that have them.
#include "targets/devices/route.h"

#include <algorithm>

#include "base/text.h"
#include "host/text_file.h"
#include "targets/devices/remote_shell.h"

namespace edgewise {
namespace {

Launch adb_client(const DeviceSettings& settings) {
  Launch client{{"adb"}};
  if (!settings.adb_host.empty()) client = client.with({"-H", settings.adb_host});
  if (!settings.adb_port.empty()) client = client.with({"-P", settings.adb_port});
  return client;
}

Result<std::string> ask_adb(const DeviceSettings& settings, const std::vector<std::string>& words) {
  if (!is_on_path("adb")) return device_failure("adb is not installed").hint("install the package adb");
  constexpr double kSecondsToStartAServer = 10;
  return output_of(adb_client(settings).with(words), settings.silence_limit + kSecondsToStartAServer);
}

std::string serials_of(const std::vector<AdbEntry>& entries) {
  return entries.empty() ? "none" : join(entries, [](const AdbEntry& entry) { return entry.serial; });
}

bool is_over_tcp(const std::string& serial) {
  const Result<Endpoint> endpoint = Endpoint::parse(serial);
  return endpoint.ok() && !endpoint->port.empty();
}

Result<std::string> state_of(const std::string& serial, const DeviceSettings& settings) {
  for (const AdbEntry& entry : EW_TRY(adb_entries(settings))) {
    if (entry.serial == serial) return entry.state;
  }
  return std::string();
}

// `adb connect` exits with 0 when it fails, so only the state afterwards counts.
Result<void> make_ready(const std::string& serial, const DeviceSettings& settings) {
  std::string found = EW_TRY(state_of(serial, settings)), said;
  if (is_over_tcp(serial) && found.empty()) {
    said = EW_TRY(ask_adb(settings, {"connect", serial}));
    found = EW_TRY(state_of(serial, settings));
  }
  if (found == "device") return {};
  if (found == "unauthorized")
    return device_failure("it has not authorized this computer").hint("unlock it, and allow USB debugging");
  if (!found.empty()) return device_failure("adb says that it is {}", found);
  if (!said.empty()) return device_failure("{}", trim_blanks(said));
  const std::vector<AdbEntry> entries = EW_TRY(adb_entries(settings));
  return device_failure("adb has no such device").hint("attached: {}", serials_of(entries));
}

Result<RemoteShell> try_adb_shell(const std::string& serial, const DeviceSettings& settings) {
  if (const Result<void> ready = make_ready(serial, settings); !ready.ok()) return ready.error().transient();
  const double silence = settings.silence_limit;
  return RemoteShell::open(adb_client(settings).with({"-s", serial, "shell", "-T", "sh"}), silence, silence);
}

Route adb_route(const std::string& serial, const DeviceSettings& settings) {
  // The server does not notice that a TCP link has died, and would go on using it.
  Route route = shell_route(settings, [serial, settings] {
    Result<RemoteShell> shell = try_adb_shell(serial, settings);
    if (shell.ok() || !is_over_tcp(serial) || !ask_adb(settings, {"disconnect", serial}).ok()) return shell;
    return try_adb_shell(serial, settings);
  });
  route.is_adb = true;
  return route;
}

Result<bool> has_soc_and_abi(const AdbEntry& entry, const DeviceSettings& settings) {
  if (settings.soc.empty() && settings.abi.empty()) return true;
  const std::string text =
      EW_TRY(ask_adb(settings, {"-s", entry.serial, "shell",
                                "echo \"$(getprop ro.board.platform),$(getprop ro.product.cpu.abilist)\""}));
  const std::vector<std::string_view> fields = split(trim_blanks(text), ',');
  const auto is_the_abi = [&](std::string_view name) { return abi_named(name) == settings.abi; };
  return (settings.soc.empty() || fields[0] == settings.soc) &&
         (settings.abi.empty() || std::any_of(fields.begin() + 1, fields.end(), is_the_abi));
}

Result<Routes> choose_adb_routes(bool wants_all, const DeviceSettings& settings) {
  const std::vector<AdbEntry> entries = EW_TRY(adb_entries(settings));
  const bool is_narrowed = !settings.soc.empty() || !settings.abi.empty();
  Routes routes;
  for (const AdbEntry& entry : entries) {
    // One that is not ready cannot say what it is. Where any will do, it gets to say what is wrong.
    if (is_narrowed && (entry.state != "device" || !EW_TRY(has_soc_and_abi(entry, settings)))) continue;
    routes.emplace_back(adb_route(entry.serial, settings)).name = "adb://" + entry.serial;
  }
  if (routes.empty()) {
    return device_failure("no device {}is attached", is_narrowed ? "with that SoC and ABI " : "")
        .hint("attached: {}; edgewise devices describes them", serials_of(entries));
  }
  if (!wants_all && !is_narrowed && routes.size() > 1)
    return invalid("several devices are attached")
        .hint("name one of {}, or all with adb://*", serials_of(entries));
  if (!wants_all) routes.resize(1);
  return routes;
}

}  // namespace

Result<std::vector<AdbEntry>> adb_entries(const DeviceSettings& settings) {
  const std::string listing = EW_TRY(ask_adb(settings, {"devices"}));
  std::vector<AdbEntry> entries;
  for (const std::string_view line : split_lines(listing)) {
    if (const size_t tab = line.find('\t'); tab != std::string_view::npos)
      entries.push_back({std::string(line.substr(0, tab)), std::string(trim_blanks(line.substr(tab)))});
  }
  std::ranges::sort(entries, {}, &AdbEntry::serial);
  return entries;
}

Result<Routes> adb_routes(std::string_view location, const DeviceSettings& settings) {
  if (location.empty() || location == "*") return choose_adb_routes(location == "*", settings);
  if (!settings.soc.empty())
    return invalid("a serial and a SoC each choose a device").hint("give one of them");
  return Routes{adb_route(std::string(location), settings)};
}

}  // namespace edgewise
