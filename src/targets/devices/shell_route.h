#pragma once

#include "targets/devices/remote_shell.h"
#include "targets/devices/route.h"

namespace edgewise {

// Any route that gives a shell. It asks what the device is, finds a folder where the runner can run, and
// sends the runner unless a whole one is there. The device needs sh, mkdir, cat, chmod, mv, rm, wc, and head
// or dd.
class ShellRoute : public Route {
 public:
  explicit ShellRoute(DeviceSettings settings) : settings_(std::move(settings)) {}

  bool is_remote() const override { return true; }
  Result<StartedRunner> start(Traffic& traffic) override;

 protected:
  // An error is transient unless trying again would be useless, as with a wrong password.
  virtual Result<RemoteShell> open_shell() = 0;
  const DeviceSettings& settings() const { return settings_; }

 private:
  DeviceSettings settings_;
  bool was_reached_ = false;
  bool trusts_stored_runner_ = true;  // not after its check never came back
};

}  // namespace edgewise
