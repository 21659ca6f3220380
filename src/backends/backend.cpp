#include "backends/backend.h"

#include "backends/cpu.h"
#include "base/text.h"

namespace edgewise {
namespace {

constexpr const Backend* kBackends[] = {&kCpuBackend};

}  // namespace

Result<const Backend*> find_backend(std::string_view name) {
  for (const Backend* backend : kBackends) {
    if (backend->name == name) return backend;
  }
  return invalid("back end '{}' is not available in this version", name)
      .hint("choose from: {}", join(kBackends, [](const Backend* backend) { return backend->name; }));
}

Result<Target> Target::open(std::string_view device, std::string_view backend, const EngineRequest& request) {
  Target target;
  target.backend = EW_TRY(find_backend(backend));
  target.device = EW_TRY(open_device(device));
  target.setup = EW_TRY(target.backend->probe(*target.device, request).within("device '{}'", device));
  return target;
}

}  // namespace edgewise
