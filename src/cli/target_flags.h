// The flags that say where a model runs, and how it is timed.
#pragma once

#include "cli/flags.h"
#include "evaluation/timing/benchmark.h"
#include "targets/devices/address.h"

namespace edgewise::cli {

struct DeviceFlags {
  std::vector<std::string> addresses;
  DeviceChoices choices;

  // Those other than --device.
  void declare_options(Flags& flags);
  // A name may also be one from the project file in the current folder.
  Result<std::vector<std::shared_ptr<Device>>> open_one(const std::string& address,
                                                        const Notice& notice) const;
  // Without --device, this machine.
  Result<std::vector<std::shared_ptr<Device>>> open(const Notice& notice) const;
};

// Where several models run, --backend and --cores are each given once for all, or once for each.
class TargetFlags {
 public:
  enum class Takes { kOneToBuildFor, kOneDevice, kDevices, kDevicesThatMayShare, kDevicesToTuneOn };

  void declare(Flags& flags, Takes takes);

  // It may be a runner of the project file in the current folder. Refuses a flag that no back end given
  // takes.
  Result<const Backend*> backend(size_t model = 0, size_t models = 1) const;
  // For a command that runs one model on each.
  Result<std::vector<const Backend*>> backends(const CustomBackends& others) const;
  const DeviceFlags& devices() const { return devices_; }
  bool shares_data() const { return shares_data_; }
  Result<EngineRequest> request(size_t model = 0, size_t models = 1) const;
  Result<std::vector<std::shared_ptr<Device>>> open_devices(const Notice& notice) const;
  // For one model: a target for each device, or one for all that share the data.
  Result<std::vector<Target>> open(const Notice& notice) const;
  // Whether the flags could name several targets. The form of the results must not depend on what is
  // attached.
  bool gives_a_list() const;
  bool names_a_device() const { return !devices_.addresses.empty(); }
  bool names_a_backend() const { return !backends_.empty(); }

 private:
  Takes takes_ = Takes::kOneDevice;
  DeviceFlags devices_;
  std::vector<std::string> backends_, cores_;
  BackendChoices choices_;
  mutable CustomBackends runners_;  // read when one is asked for
  std::string isa_;
  std::optional<int64_t> threads_;
  bool tune_ = false, no_cache_ = false, shares_data_ = false;
};

struct TimingFlags {
  std::optional<int64_t> runs, warmup, rounds, restarts;
  double duration = 0;

  void declare(Flags& flags);
  Result<TimingOptions> plan() const;
};

}  // namespace edgewise::cli
