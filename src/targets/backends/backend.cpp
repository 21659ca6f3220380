#include "targets/backends/backend.h"

#include "base/text.h"

namespace edgewise {

// Each is defined in the folder of its name.
const Backend& cpu_backend();          // our own CPU engine
const Backend& opencl_backend();       // our own GPU engine
const Backend& onnxruntime_backend();  // the device's ONNX Runtime, with any execution provider
const Backend& qnn_backend();          // Qualcomm's HTP
const Backend& tensorrt_backend();     // TensorRT, through the device's trtexec
const Backend& nvdla_backend();        // NVDLA's open-source compiler and runtime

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
