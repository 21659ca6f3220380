#include "targets/backends/backend.h"

#include "base/text.h"
#include "targets/backends/cpu.h"
#include "targets/backends/nvdla/nvdla.h"
#include "targets/backends/onnxruntime/onnxruntime.h"
#include "targets/backends/opencl.h"
#include "targets/backends/qnn/qnn.h"
#include "targets/backends/tensorrt/tensorrt.h"
#include "targets/devices/address.h"

namespace edgewise {
namespace {

constexpr const Backend* kBackends[] = {&kCpuBackend, &kOpenclBackend,   &kOnnxRuntimeBackend,
                                        &kQnnBackend, &kTensorRtBackend, &kNvdlaBackend};

// Boards seldom have more fast cores than this, and a workstation's dozens only slow a small model down.
constexpr int64_t kMostDefaultThreads = 4;

// What holds for any back end.
Result<EngineSetup> plain_setup(const Device& device, const EngineRequest& request) {
  const runner::Machine& machine = device.machine();
  for (const int core : request.pinned_cores) {
    if (std::ranges::count(machine.cores, core) > 0) continue;
    return invalid("it has no core {} that we may use", core)
        .hint("choose --cores from: {}",
              join(machine.cores, [](int known) { return std::to_string(known); }));
  }
  const int64_t usual_threads =
      request.pinned_cores.empty()
          ? std::clamp<int64_t>(machine.big_cores / request.sharers, 1, kMostDefaultThreads)
          : std::min(std::ssize(request.pinned_cores), runner::kMaxThreads);
  return EngineSetup{.cpu = machine.cpu,
                     .cores = std::ssize(machine.cores),
                     .threads = request.threads.value_or(usual_threads),
                     .isa = machine.isas.back(),
                     .pinned_cores = request.pinned_cores,
                     .load = request.load,
                     .is_emulated = device.is_emulated(),
                     .untimed = device.is_emulated() ? "it is emulated" : ""};
}

}  // namespace

Hash Artifact::key() const {
  const Hash contents = Hash::of(file.bytes());
  return details.empty() ? contents : Hash::of(bytes_of(contents.name().append(text_of(details))));
}

Result<void> Artifact::check_outputs_fixed() const {
  if (!has_open_outputs) return {};
  return unsupported("the shapes of its outputs depend on the data, so it can only be run and timed")
      .hint("cut the model before that with --outputs");
}

std::span<const Backend* const> backends() { return kBackends; }

std::vector<BackendOption> backend_options() {
  std::vector<BackendOption> all;
  for (const Backend* backend : kBackends) {
    for (const BackendOption& option : backend->options) {
      if (std::ranges::count(all, option.name, &BackendOption::name) == 0) all.push_back(option);
    }
  }
  return all;
}

Result<const Backend*> find_backend(std::string_view name, const OtherBackends& others) {
  std::vector<const Backend*> all(std::begin(kBackends), std::end(kBackends));
  for (const std::shared_ptr<const Backend>& other : others) all.push_back(other.get());
  if (const auto found = std::ranges::find(all, name, &Backend::name); found != all.end()) return *found;
  return invalid("there is no back end called '{}'", name)
      .hint("choose from: {}", join(all, [](const Backend* backend) { return backend->name; }));
}

Result<Target> Target::on(const std::shared_ptr<Device>& device, const Backend& backend,
                          const EngineRequest& request) {
  EngineSetup setup = EW_TRY(plain_setup(*device, request).within("device '{}'", device->name()));
  setup.choices = EW_TRY(request.choices.among(backend.options));
  EW_TRY(backend.probe(*device, request, setup).within("device '{}'", device->name()));
  return Target{device, &backend, std::move(setup)};
}

std::string Target::describe() const {
  if (setup.tool.empty()) return backend->name;
  return fmt::format("{} ({}; {}; {})", backend->name, setup.tool, setup.stamp, setup.choices.describe());
}

Result<Target> Target::host() {
  return on(EW_TRY(open_devices("local", {}, ignore_notice))[0], kCpuBackend, {});
}

bool Target::is_like_host() const {
  return backend == &kCpuBackend && !device->is_remote() && !device->is_emulated() &&
         setup.isa == device->machine().isas.back();
}

Result<void> Target::add_twin(const std::shared_ptr<Device>& twin) {
  const auto describe = [](const Device& board) {
    const runner::Machine& machine = board.machine();
    return fmt::format("{}, {}, {}", machine.cpu, machine.abi, name_of(machine.isas.back()));
  };
  if (describe(*twin) != describe(*device)) {
    return invalid("only identical boards can share a dataset, and '{}' ({}) is not like '{}' ({})",
                   twin->name(), describe(*twin), device->name(), describe(*device))
        .hint("leave out --share-data, and each will measure everything");
  }
  const EngineRequest alike{.isa = setup.isa, .pinned_cores = setup.pinned_cores, .choices = setup.choices};
  if (const std::string tool = EW_TRY(on(twin, *backend, alike)).setup.tool; tool != setup.tool)
    return invalid("only identical boards can share a dataset, and '{}' has {}, not {}", twin->name(), tool,
                   setup.tool);
  twins.push_back(twin);
  return {};
}

std::vector<std::shared_ptr<Device>> Target::boards() const {
  std::vector<std::shared_ptr<Device>> all = {device};
  all.insert(all.end(), twins.begin(), twins.end());
  return all;
}

}  // namespace edgewise
