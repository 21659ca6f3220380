// A device is a way to reach a machine. What runs there is a back end's business.
#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "devices/runner_process.h"

namespace edgewise {

class Device {
 public:
  virtual ~Device() = default;

  // As the user writes it.
  virtual std::string name() const = 0;
  // An emulator's results are its CPU's, but its times and memory are not.
  virtual bool is_emulated() const { return false; }
  // A fresh runner, with nothing loaded.
  virtual Result<std::unique_ptr<RunnerProcess>> start_runner() const = 0;
};

// `address` is the value of --device.
Result<std::shared_ptr<Device>> open_device(std::string_view address);

}  // namespace edgewise
