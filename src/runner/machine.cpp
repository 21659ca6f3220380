#include "runner/machine.h"

#include <sys/resource.h>
#include <sys/sysinfo.h>

#include <cstdlib>

#include "base/environment.h"

namespace edgewise::runner {
namespace {

std::optional<double> number_in(const std::string& text) {
  char* end = nullptr;
  const auto number = static_cast<double>(std::strtoll(text.c_str(), &end, 10));
  return end == text.c_str() ? std::nullopt : std::optional(number);
}

// From a line such as "MemAvailable:  123 kB".
std::optional<int64_t> bytes_after(std::string_view key, const Path& file) {
  const std::string text = read_system_file(file);
  const size_t at = text.find(key);
  if (at == std::string::npos) return std::nullopt;
  return static_cast<int64_t>(number_in(text.substr(at + key.size())).value_or(0)) * 1024;
}

// A device tree's `compatible` lists the board first and the SoC last.
std::string soc_name() {
  for (const char* path : {"/sys/firmware/devicetree/base/compatible", "/sys/devices/soc0/machine"}) {
    constexpr std::string_view kEnds("\0\n", 2);
    std::string text = read_system_file(path);
    text.erase(text.find_last_not_of(kEnds) + 1);
    if (!text.empty()) return text.substr(text.find_last_of(kEnds) + 1);
  }
  return "";
}

bool mentions_processor(const std::string& type) {
  constexpr std::string_view kWords[] = {"cpu", "CPU", "soc", "pkg", "core", "cluster", "Processor"};
  return std::any_of(std::begin(kWords), std::end(kWords),
                     [&](std::string_view word) { return type.find(word) != std::string::npos; });
}

// Phones have dozens of zones, for the battery and the modem too, and some hold no temperature at all.
void read_thermal_state(const Path& folder, SensorReading& reading) {
  std::optional<double> of_processor, of_others;
  for (const std::string& zone : names_in_folder(folder)) {
    const bool is_processor = mentions_processor(read_system_file(folder / zone / "type"));
    if (is_processor && number_in(read_system_file(folder / zone / "cur_state")) > 0)
      reading.is_throttled = true;
    double degrees = number_in(read_system_file(folder / zone / "temp")).value_or(0);
    if (degrees >= 1000) degrees /= 1000;  // most drivers give millidegrees
    std::optional<double>& hottest = is_processor ? of_processor : of_others;
    if (degrees > 0 && degrees < 150) hottest = std::max(hottest.value_or(0), degrees);
  }
  reading.celsius = of_processor ? of_processor : of_others;
}

}  // namespace

Machine describe_machine() {
  struct sysinfo system {};
  sysinfo(&system);
  Machine machine{.cpu = cpu_model(),
                  .soc = soc_name(),
                  .abi = std::string(kOwnAbi),
                  .cores = allowed_cores(),
                  .big_cores = big_cores(),
                  .isas = all_isas(),
                  .memory_bytes = static_cast<int64_t>(system.totalram) * system.mem_unit,
                  .is_android = environment_value("ANDROID_ROOT") && environment_value("ANDROID_DATA")};
  std::erase_if(machine.isas, [](Isa isa) { return !cpu_supports(isa); });
  return machine;
}

int64_t available_memory_bytes() {
  struct sysinfo system {};
  sysinfo(&system);
  return bytes_after("MemAvailable:", "/proc/meminfo")
      .value_or((static_cast<int64_t>(system.freeram) + system.bufferram) * system.mem_unit);
}

int64_t peak_rss_bytes() {
  rusage usage{};
  getrusage(RUSAGE_SELF, &usage);
  return bytes_after("VmHWM:", "/proc/self/status").value_or(int64_t{usage.ru_maxrss} * 1024);
}

SensorReading read_sensors(const std::vector<int>& cores, const Path& system) {
  SensorReading reading;
  // The clock is read first, before the governor notices that the work has stopped.
  for (const int core : cores) {
    const auto megahertz = [&](const char* file) {
      const Path path = system / fmt::format("devices/system/cpu/cpu{}/cpufreq/{}", core, file);
      const double kilohertz = number_in(read_system_file(path)).value_or(0);
      return kilohertz > 0 && kilohertz < 1e9 ? std::optional(kilohertz / 1000) : std::nullopt;
    };
    if (const std::optional<double> now = megahertz("scaling_cur_freq"); now > reading.megahertz) {
      reading.megahertz = now;
      reading.top_megahertz = megahertz("cpuinfo_max_freq");
    }
  }
  read_thermal_state(system / "class/thermal", reading);
  return reading;
}

}  // namespace edgewise::runner
