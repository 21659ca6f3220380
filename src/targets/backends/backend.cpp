#include "targets/backends/backend.h"

#include "base/text.h"
#include "targets/backends/cpu/cpu.h"
#include "targets/backends/nvdla/nvdla.h"
#include "targets/backends/onnxruntime/onnxruntime.h"
#include "targets/backends/opencl/opencl.h"
#include "targets/backends/qnn/qnn.h"
#include "targets/backends/tensorrt/tensorrt.h"

namespace edgewise {

std::span<const Backend* const> backends() {
  static const Backend* const kBackends[] = {&cpu_backend(), &opencl_backend(),   &onnxruntime_backend(),
                                             &qnn_backend(), &tensorrt_backend(), &nvdla_backend()};
  return kBackends;
}

bool Backend::is_reference() const { return this == &reference_backend(); }

std::vector<BackendOption> backend_options(bool plans_only) {
  std::vector<BackendOption> all;
  for (const Backend* backend : backends()) {
    if (plans_only && !backend->runs_plans) continue;
    for (const BackendOption& option : backend->options) {
      if (std::ranges::count(all, option.name, &BackendOption::name) == 0) all.push_back(option);
    }
  }
  return all;
}

std::vector<std::string> backend_names(bool plans_only) {
  std::vector<std::string> names;
  for (const Backend* backend : backends()) {
    if (!plans_only || backend->runs_plans) names.push_back(backend->name);
  }
  return names;
}

Result<const Backend*> find_backend(std::string_view name, const CustomBackends& custom) {
  std::vector<const Backend*> all(backends().begin(), backends().end());
  for (const std::shared_ptr<const Backend>& backend : custom) all.push_back(backend.get());
  if (const auto found = std::ranges::find(all, name, &Backend::name); found != all.end()) return *found;
  return invalid("there is no back end called '{}'", name)
      .hint("choose from: {}", join(all, [](const Backend* backend) { return backend->name; }));
}

}  // namespace edgewise
