#include "devices/device.h"

#include "devices/local.h"
#include "devices/qemu.h"

namespace edgewise {
namespace {

struct DeviceKind {
  std::string_view scheme;  // a whole address, or the start of one where it ends in "://"
  Result<std::shared_ptr<Device>> (*open)(std::string_view address);
};

Result<std::shared_ptr<Device>> refuse_device(std::string_view address) {
  return invalid("device '{}': {} devices are not available in this version", address,
                 address.substr(0, address.find(':')))
      .hint("use --device local");
}

constexpr DeviceKind kDeviceKinds[] = {
    {"local", open_local_device},
    {"ssh://", refuse_device},
    {"adb://", refuse_device},
    {"qemu://", open_qemu_device},
};

}  // namespace

Result<std::shared_ptr<Device>> open_device(std::string_view address) {
  for (const DeviceKind& kind : kDeviceKinds) {
    if (kind.scheme.ends_with("://") ? address.starts_with(kind.scheme) : address == kind.scheme) {
      return kind.open(address);
    }
  }
  return invalid("unknown device '{}'", address).hint("use --device local or qemu://CPU");
}

}  // namespace edgewise
