#include "workflow/config/settings.h"

#include <algorithm>

#include "targets/backends/backend.h"
#include "targets/devices/settings.h"

namespace edgewise::project {
namespace {

using NamePair = std::pair<std::string_view, std::string_view>;

constexpr NamePair kPluralKeys[] = {{"shape", "shapes"},
                                    {"const", "constants"},
                                    {"backend", "backends"},
                                    {"report", "reports"},
                                    {"provider-option", "provider-options"},
                                    {"session-option", "session-options"},
                                    {"trtexec-flag", "trtexec-flags"}};
constexpr NamePair kRivalFlags[] = {
    {"max-drop", "keep"}, {"duration", "runs"}, {"duration", "rounds"}, {"no-labels", "labels"}};

// A file that a colleague wrote must not be what sends the results anywhere, so `post` is among these.
constexpr std::string_view kNeverKeys[] = {"device", "device-yml", "only", "dry-run",
                                           "fresh",  "verbose",    "post", "cluster"};
constexpr std::string_view kTopKeys[] = {"output-dir", "report", "share-data", "keep-timings"};
// A device may have these, as a model may.
constexpr std::string_view kRunKeys[] = {"backend",  "threads",     "cores",      "isa",     "tune",
                                         "no-cache", "max-latency", "max-memory", "max-size"};

bool is_among(std::span<const std::string_view> names, std::string_view name) {
  return std::ranges::count(names, name) > 0;
}

bool belongs_at(Level level, std::string_view flag) {
  const bool is_for_devices = std::ranges::count(device_options(), flag, &DeviceOption::name) > 0;
  if (is_among(kNeverKeys, flag)) return false;
  if (level == Level::kModel) return !is_among(kTopKeys, flag) && !is_for_devices;
  return level == Level::kTop || is_for_devices || is_among(kRunKeys, flag) ||
         std::ranges::count(backend_options(), flag, &BackendOption::name) > 0;
}

}  // namespace

Settings overlaid(Settings lower, const Settings& upper) {
  for (const Setting& setting : upper) {
    std::erase_if(lower, [&](const Setting& other) {
      return other.flag == setting.flag ||
             std::ranges::count(kRivalFlags, NamePair(other.flag, setting.flag)) > 0 ||
             std::ranges::count(kRivalFlags, NamePair(setting.flag, other.flag)) > 0;
    });
  }
  lower.insert(lower.end(), upper.begin(), upper.end());
  return lower;
}

const Setting* find_setting(const Settings& settings, std::string_view flag) {
  const auto found = std::ranges::find(settings, flag, &Setting::flag);
  return found == settings.end() ? nullptr : &*found;
}

bool Key::is_path() const {
  return (kind->value == "PATH" || kind->value == "FILE" || kind->value == "DIR") &&
         kind->flag != "device-dir";
}

std::vector<Key> keys_at(Level level, std::span<const FlagKind> kinds) {
  std::vector<Key> keys;
  for (const FlagKind& kind : kinds) {
    const NamePair* plural = std::ranges::find(kPluralKeys, kind.flag, &NamePair::first);
    if (belongs_at(level, kind.flag))
      keys.push_back({plural == std::end(kPluralKeys) ? kind.flag : std::string(plural->second), &kind});
  }
  return keys;
}

}  // namespace edgewise::project
