#include "targets/backends/opencl.h"

#include "base/text.h"
#include "engine/opencl/placement.h"
#include "engine/ops/convolution.h"
#include "engine/plan/plan_file.h"
#include "targets/backends/plans.h"
#include "targets/backends/tools/dynamic_runner.h"

namespace edgewise {
namespace {

constexpr BackendOption kOpenclOptions[] = {
    {"opencl-device", "NAME", "Its number or a part of its name; default: the first GPU"},
    {"opencl-precision", "P", "Store tensors as fp32 or fp16; default auto: as the model does",
     BackendOption::Kind::kText, "auto fp32 fp16"},
    {"opencl-memory", "KIND", "Read from buffers or images; default auto: as the GPU prefers",
     BackendOption::Kind::kText, "auto buffers images"},
    {"launch-limit", "MS", "Split OpenCL kernels that would take longer than this"},
    {"check-bounds", "", "Catch OpenCL kernels that reach outside a tensor (slow)",
     BackendOption::Kind::kToggle},
    {"no-fallback", "", "Fail where a step has no OpenCL kernel", BackendOption::Kind::kToggle},
    kOpenclLibraryOption};

Result<opencl::Options> opencl_options(const BackendChoices& given, bool is_remote) {
  opencl::Options options;
  for (const auto& [name, value] : EW_TRY(given.among(kOpenclOptions)).given)
    EW_TRY(options.set(name, value).within("--{}", name));
  options.library = program_path(options.library, is_remote);
  return options;
}

Result<Artifact> suit_opencl(const Artifact& built, const BackendChoices& choices) {
  const opencl::Options options = EW_TRY(opencl_options(choices, false));
  const Plan plan = EW_TRY(parse_plan_description(built.file));
  const opencl::Placement placement = opencl::Placement::of(plan);
  if (!options.may_fall_back) EW_TRY(placement.check_all_on_device());

  Artifact artifact = built;
  artifact.is_fp16 = options.precision == opencl::Precision::kFp16;
  if (artifact.is_fp16)
    artifact.notes.emplace_back(
        "its tensors are stored as float16, which an application asks for with opencl-precision=fp16");
  artifact.macs_by_place = {{"opencl", placement.device_macs}, {"cpu", placement.cpu_macs}};
  if (!placement.cpu_steps.empty()) {
    for (size_t i = 0; i < plan.steps.size(); ++i)
      artifact.placement.push_back(
          {plan.steps[i].name, std::string(plan.steps[i].op.name()), placement.on_cpu[i] ? "CPU" : "OpenCL"});
    const double share = 100 * static_cast<double>(placement.cpu_macs) /
                         std::max(static_cast<double>(placement.cpu_macs) + placement.device_macs, 1.0);
    artifact.notes.push_back(fmt::format(
        "{:.1f}% of the MACs run on OpenCL and {:.1f}% on the CPU, which has {} of {} steps: {}", 100 - share,
        share, std::ranges::count(placement.on_cpu, true), plan.steps.size(), placement.cpu_steps));
  }
  const auto is_integer_layer = [](const Plan::Step& step) {
    return step.op.is<ops::QuantizedConv>() || step.op.is<ops::ScaledDense>();
  };
  if (std::ranges::any_of(plan.steps, is_integer_layer))
    artifact.notes.emplace_back(
        "its integers are widened to float32: the accuracy is theirs, and the timing is that of float "
        "arithmetic");
  return artifact;
}

// One request, to a runner of its own.
template <class Request>
Result<typename Request::Reply> ask_opencl(Device& device, const Request& request, int64_t bytes = 0) {
  using Reply = typename Request::Reply;
  const DynamicRunner program = EW_TRY(DynamicRunner::for_device(device));
  return device.fetch<Reply>(Access::kNone, [&](const DeviceSession& visit) -> Result<Reply> {
    const std::unique_ptr<RemoteFolder> bench = EW_TRY(program.start(visit.link));
    return bench->post(request, bytes)();
  });
}

class OpenclDriver : public Driver {
 public:
  OpenclDriver(DynamicRunner program, opencl::Options options, int64_t cpu_threads)
      : program_(std::move(program)), options_(std::move(options)), cpu_threads_(cpu_threads) {}

  Result<std::unique_ptr<Engine>> load(const Artifact& artifact, Connection& link,
                                       const EngineSetup& setup) const override {
    const std::shared_ptr<EngineHandle> handle = EW_TRY(program_.start(link));
    runner::Load load = EW_TRY(store_plan(artifact, link, setup));
    load.threads = cpu_threads_;
    return plan_engine(handle, artifact, EW_TRY(handle->post(runner::LoadOpencl{0, load, options_})()));
  }

 private:
  DynamicRunner program_;
  opencl::Options options_;
  int64_t cpu_threads_;
};

Result<void> probe_opencl(Device& device, const EngineRequest& request, EngineSetup& setup) {
  EW_TRY(choose_isa(device, request, setup));
  const opencl::Options options = EW_TRY(opencl_options(setup.choices, device.is_remote()));
  const runner::OpenclDevices found = EW_TRY(ask_opencl(device, runner::FindOpencl{0, options}));
  const opencl::DeviceInfo& chosen = found.all[found.chosen];
  setup.tool = chosen.name + (chosen.kind == opencl::DeviceKind::kCpu ? " (OpenCL on a CPU)" : "");
  setup.stamp = fmt::format("{}, driver {}", chosen.version, chosen.driver);
  setup.driver = std::make_shared<OpenclDriver>(EW_TRY(DynamicRunner::for_device(device)), options,
                                                std::exchange(setup.threads, 0));
  return {};
}

}  // namespace

const Backend kOpenclBackend{.name = "opencl",
                             .extension = ".ewp",
                             .options = kOpenclOptions,
                             .layout = [](const BackendChoices& /*choices*/) { return "cpu"; },
                             .build = build_plan,
                             .is_artifact = is_plan_file,
                             .open_artifact = open_plan,
                             .suit = suit_opencl,
                             .probe = probe_opencl};

Result<std::vector<opencl::DeviceInfo>> list_opencl_devices(Device& device, const BackendChoices& choices) {
  const opencl::Options options = EW_TRY(opencl_options(choices, device.is_remote()));
  return EW_TRY(ask_opencl(device, runner::FindOpencl{0, options})).all;
}

Result<std::vector<Path>> fetch_opencl_caches(Device& device, const BackendChoices& choices,
                                              const Path& folder) {
  const runner::FetchOpenclCaches request{0, EW_TRY(opencl_options(choices, device.is_remote())).library};
  std::vector<Path> paths;
  for (const auto& [name, bytes] : EW_TRY(ask_opencl(device, request, runner::kMaxFetchedBytes)).files)
    EW_TRY(write_file(paths.emplace_back(folder / name), bytes));
  if (!paths.empty()) return paths;
  return invalid("it has no OpenCL cache yet").hint("run a model there first, with --backend opencl --tune");
}

}  // namespace edgewise
