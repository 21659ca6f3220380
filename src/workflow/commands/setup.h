// What single commands do before their steps. Names of devices and back ends may come from the project file
// in the current folder.
#pragma once

#include "workflow/steps/devices.h"
#include "workflow/steps/import.h"

namespace edgewise {

// The back end of model number `index` of `count`. Refuses a flag that no chosen back end takes.
Result<const Backend*> choose_backend(const TargetConfig& config, size_t index = 0, size_t count = 1);

Result<std::vector<std::shared_ptr<Device>>> open_address(const std::string& address,
                                                          const TargetConfig& config, const Notice& notice);
Result<std::vector<DeviceGroup>> open_devices(const TargetConfig& config, const Notice& notice);
// A target for each device, or one for all if they share the data.
Result<std::vector<Target>> open_targets(const TargetConfig& config, const Backend& backend,
                                         const Notice& notice);
Result<Target> open_one_target(const TargetConfig& config, const Backend& backend, const Notice& notice);

// The files of --input.
class InputFiles {
 public:
  // Also gives their tensors to the model, whose shapes they fix.
  static Result<InputFiles> read(const std::vector<std::string>& arguments, OpenedModel& model);

  std::vector<Path> paths() const;
  // In the order of the ports, whose types they must have.
  Result<std::vector<Tensor>> tensors_for(const std::vector<Port>& ports, const OpenedModel& model) const;

 private:
  Result<void> load(const std::vector<std::string>& arguments, OpenedModel& model);

  std::map<std::string, Path> files_;
};

}  // namespace edgewise
