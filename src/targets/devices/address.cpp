#include "targets/devices/address.h"

#include <fmt/format.h>

#include <charconv>

#include "base/text.h"
#include "targets/devices/named_devices.h"
#include "targets/devices/route.h"

namespace edgewise {
namespace {

struct DeviceKind {
  std::string_view scheme;  // a whole address, or the start of one where it ends in "://"
  Result<Routes> (*routes)(std::string_view place, const DeviceSettings& settings);
};

constexpr DeviceKind kDeviceKinds[] = {
    {"local", local_routes},  {"ssh://", ssh_routes},         {"adb://", adb_routes},
    {"qemu://", qemu_routes}, {"cluster://", cluster_routes},
};

const DeviceKind* kind_of(std::string_view address) {
  for (const DeviceKind& kind : kDeviceKinds) {
    if (kind.scheme.ends_with("://") ? address.starts_with(kind.scheme) : address == kind.scheme)
      return &kind;
  }
  return nullptr;
}

// Before anything repeats the address.
Result<void> refuse_password(std::string_view address) {
  if (constexpr std::string_view kOuter = "cluster://"; address.starts_with(kOuter))
    address.remove_prefix(kOuter.size());
  const size_t scheme = address.find("://"), start = scheme == std::string_view::npos ? 0 : scheme + 3;
  const size_t at = address.rfind('@'), colon = address.find(':', start), query = address.find('?');
  // A path in a query may hold an @, after a port's colon.
  const bool is_port = colon < query && address.find('=', query) < at &&
                       parse_number<uint16_t>(address.substr(colon + 1, query - colon - 1));
  const bool is_in_user = at != std::string_view::npos && colon < std::min(at, query) && !is_port;
  if (!is_in_user && address.find("password=") == std::string_view::npos) return {};
  return invalid("a device's address must not hold a password")
      .hint("let ssh ask for it, or name a variable with --password-env");
}

// %XX stands for a byte, as in any URL.
std::string unescaped(std::string_view text) {
  std::string plain;
  for (size_t i = 0; i < text.size(); ++i) {
    uint8_t byte = 0;
    const bool is_escape = text[i] == '%' && i + 2 < text.size() &&
                           std::from_chars(&text[i + 1], &text[i + 1] + 2, byte, 16).ptr == &text[i + 1] + 2;
    plain += is_escape ? static_cast<char>(byte) : text[i];
    if (is_escape) i += 2;
  }
  return plain;
}

// Moves the options of an address to the end of `flags`.
void take_query(std::string& address, DeviceOptionValues& flags) {
  const size_t start = address.find('?');
  if (start == std::string::npos) return;
  for (const std::string_view pair : split(std::string_view(address).substr(start + 1), '&')) {
    const size_t equals = std::min(pair.find('='), pair.size());
    flags.emplace_back(pair.substr(0, equals), unescaped(pair.substr(std::min(equals + 1, pair.size()))));
  }
  address.resize(start);
}

struct ResolvedAddress {
  std::string address;  // without a query
  DeviceOptionValues flags;
  DeviceSettings settings;
};

Result<ResolvedAddress> look_up(const std::string& name, std::span<const NamedDevice> project) {
  const bool is_of_project = std::ranges::count(project, name, &NamedDevice::name) > 0;
  std::vector<NamedDevice> named = is_of_project ? std::vector<NamedDevice>() : EW_TRY(read_named_devices());
  named.insert(named.begin(), project.begin(), project.end());
  const auto found = std::ranges::find(named, name, &NamedDevice::name);
  if (found == named.end()) {
    const std::string names = join(named, [](const NamedDevice& device) { return device.name; });
    return invalid("unknown device '{}'", name)
        .hint("use local, ssh://USER@HOST, adb://SERIAL or qemu://CPU{}{}",
              named.empty() ? "" : ", or one of: ", names);
  }
  EW_TRY(refuse_password(found->address));
  ResolvedAddress destination{found->address, found->flags};
  take_query(destination.address, destination.flags);
  if (kind_of(destination.address) && (is_of_project || !names_several(destination.address)))
    return destination;
  return invalid("device '{}': '{}' is not the address of one device", name, found->address)
      .hint("write one such as ssh://USER@HOST");
}

Result<ResolvedAddress> resolve_device(const std::string& address, const DeviceOptionValues& flags,
                                       std::span<const NamedDevice> project) {
  EW_TRY(refuse_password(address));
  std::string bare = address;
  DeviceOptionValues own = flags;
  take_query(bare, own);
  ResolvedAddress to = kind_of(bare) ? ResolvedAddress{bare} : EW_TRY(look_up(bare, project));
  to.flags.insert(to.flags.end(), own.begin(), own.end());
  to.settings = EW_TRY(settings_from(to.flags).within("device '{}'", bare));
  return to;
}

Result<Routes> routes_for(const ResolvedAddress& to) {
  const DeviceKind& kind = *kind_of(to.address);
  return kind.routes(to.address.substr(kind.scheme.size()), to.settings);
}

}  // namespace

Result<std::string> resolve_address(const std::string& address, const DeviceOptionValues& flags,
                                    std::span<const NamedDevice> project) {
  return EW_TRY(resolve_device(address, flags, project)).address;
}

Result<std::vector<std::shared_ptr<Device>>> open_devices(const std::string& address,
                                                          const DeviceOptionValues& flags,
                                                          const Notice& notice,
                                                          std::span<const NamedDevice> project) {
  const ResolvedAddress to = EW_TRY(resolve_device(address, flags, project));
  const std::string bare = address.substr(0, address.find('?'));
  Routes routes = EW_TRY(routes_for(to).within("device '{}'", address));
  std::vector<std::shared_ptr<Device>> devices;
  for (Route& route : routes) {
    route.resolved_address =
        fmt::format("{} {} {}", to.address, route.name, fmt::join(to.settings.launcher, " "));
    if (to.address != bare && names_several(to.address)) route.name = fmt::format("{} {}", bare, route.name);
    if (route.name.empty()) route.name = address;
    devices.push_back(EW_TRY(Device::open(route, to.settings, notice)));
  }
  return devices;
}

Result<Route> route_to(const std::string& address) {
  const ResolvedAddress to = EW_TRY(resolve_device(address, {}, {}));
  if (names_several(to.address)) return invalid("'{}' is not the address of one device", address);
  return EW_TRY(routes_for(to))[0];
}

Result<bool> is_device_address(std::string_view text) {
  EW_TRY(refuse_password(text));
  return kind_of(text.substr(0, text.find('?'))) != nullptr;
}

Result<std::vector<std::string>> known_addresses(const DeviceOptionValues& flags, const Notice& notice) {
  const std::vector<NamedDevice> named = EW_TRY(read_named_devices());
  std::vector<std::string> addresses = {"local"};
  for (const NamedDevice& device : named) addresses.push_back(device.name);
  if (!is_on_path("adb")) return addresses;
  const Result<std::vector<AdbEntry>> attached = adb_entries(EW_TRY(settings_from(flags)));
  if (!attached.ok()) notice(attached.error().message());
  for (const AdbEntry& entry : attached.ok() ? *attached : std::vector<AdbEntry>()) {
    const std::string address = "adb://" + entry.serial;
    if (std::ranges::find(named, address, &NamedDevice::address) == named.end()) addresses.push_back(address);
  }
  return addresses;
}

}  // namespace edgewise
