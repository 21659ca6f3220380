#include <nlohmann/json.hpp>

#include "base/text.h"
#include "engine/opencl/placement.h"
#include "engine/ops/convolution.h"
#include "engine/plan/plan_file.h"
#include "host/units.h"
#include "runner/opencl_messages.h"
#include "targets/backends/common/resident_engine.h"

namespace edgewise {
namespace {

constexpr BackendOption kOpenclLibraryOption{"opencl-library", "LIBRARY",
                                             "The OpenCL library, on the device; default: a search"};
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

Result<opencl::Options> opencl_options(const BackendOptionValues& given, bool is_remote) {
  opencl::Options options;
  for (const auto& [name, value] : EW_TRY(given.restricted_to(kOpenclOptions)).values)
    EW_TRY(options.set(name, value).within("--{}", name));
  options.library = program_path(options.library, is_remote);
  return options;
}

// The plan stays as it is. This records which steps fall back to the CPU, and what the options change.
Result<Artifact> partition(Artifact artifact, const opencl::Options& options) {
  const Plan plan = EW_TRY(parse_plan_description(artifact.file));
  const opencl::Placement placement = opencl::Placement::of(plan);
  if (!options.may_fall_back) EW_TRY(placement.check_all_on_device());

  artifact.is_fp16 = options.precision == opencl::Precision::kFp16;
  if (artifact.is_fp16)
    artifact.notes.emplace_back(
        "its tensors are stored as float16, which an application asks for with opencl-precision=fp16");
  artifact.macs_by_processor = {{"opencl", placement.device_macs}, {"cpu", placement.cpu_macs}};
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
        "int8 convolutions and dense layers use integer dot products if the device has them. Other integer "
        "layers are emulated in float32, with the quantized model's accuracy and a float model's latency");
  return artifact;
}

// A driver's text need not be UTF-8.
std::string json_text(const nlohmann::ordered_json& json) {
  return json.dump(-1, ' ', false, nlohmann::ordered_json::error_handler_t::replace);
}

Description describe_gpu(const opencl::DeviceInfo& gpu, size_t number) {
  return {fmt::format("OpenCL {}  {} ({}), {}, {} of memory, driver {}", number, gpu.name, name_of(gpu.kind),
                      counted(gpu.compute_units, "unit"), format_bytes(gpu.memory_bytes), gpu.driver),
          json_text({{"name", gpu.name},
                     {"kind", name_of(gpu.kind)},
                     {"platform", gpu.platform},
                     {"version", gpu.version},
                     {"driver", gpu.driver},
                     {"compute_units", gpu.compute_units},
                     {"memory_bytes", gpu.memory_bytes},
                     {"largest_work_group", gpu.max_group_size},
                     {"images", gpu.max_image_pixels > 0}})};
}

BackendReport report_of(const runner::LoadedOpencl& loaded) {
  const opencl::Statistics& s = loaded.statistics;
  const double longest_ms = 1e3 * s.longest_launch_seconds;
  const Description statistics{
      fmt::format("OpenCL   {} launches{}, {} on the device; {} compiled, {} cached", s.launches,
                  longest_ms > 0 ? fmt::format(" of up to {} ms", format_significant(longest_ms)) : "",
                  format_bytes(s.device_bytes), counted(s.programs_compiled, "program"), s.programs_cached),
      json_text({{"programs_compiled", s.programs_compiled},
                 {"programs_cached", s.programs_cached},
                 {"programs_rejected", s.programs_rejected},
                 {"launches", s.launches},
                 {"device_bytes", s.device_bytes},
                 {"longest_launch_ms", longest_ms > 0 ? nlohmann::ordered_json(longest_ms) : nullptr}})};
  BackendReport report{{{"opencl", statistics}}};
  if (loaded.loaded.report.cache == CacheUse::kUnavailable)
    report.warnings.push_back("the programs and tuning could not be cached, so every load makes them: " +
                              loaded.loaded.report.cache_problem);
  if (s.exceeds_launch_limit)
    report.warnings.push_back(
        fmt::format("a launch of {:.3g} ms misses --launch-limit, and cannot be split further", longest_ms));
  return report;
}

class OpenclBackend : public Backend {
 public:
  OpenclBackend()
      : Backend({.name = "opencl",
                 .extension = ".ewp",
                 .options = kOpenclOptions,
                 .runs_plans = true,
                 .lists_accelerators = true,
                 .discovery_options = {&kOpenclLibraryOption, 1}}) {}

  std::string quant_target(const BackendOptionValues& flags) const override {
    return reference_backend().quant_target(flags);
  }

  Result<void> probe(Target& target, const EngineRequest& /*request*/) const override {
    Device& device = *target.device;
    const opencl::Options chosen = EW_TRY(opencl_options(target.flags, device.is_remote()));
    const runner::OpenclDevices found = EW_TRY(ask_dynamic_runner(device, runner::FindOpencl{0, chosen}));
    const opencl::DeviceInfo& gpu = found.all[found.chosen];
    target.tool = gpu.name + (gpu.kind == opencl::DeviceKind::kCpu ? " (OpenCL on a CPU)" : "");
    target.fingerprint = fmt::format("{}, driver {}", gpu.version, gpu.driver);
    target.probe_result = Installation{chosen, std::exchange(target.threads, 0)};
    return {};
  }

  Result<Artifact> compile(const Target& target, Artifact plan,
                           const CompileRequest& /*request*/) const override {
    const opencl::Options chosen = EW_TRY(opencl_options(target.flags, false));
    return partition(std::move(plan), chosen);
  }

  Result<std::unique_ptr<Engine>> load(const Target& target, const Artifact& plan,
                                       const DeviceSession& session) const override {
    const auto& found = target.probe_result_as<Installation>();
    std::unique_ptr<EngineHandle> handle = EW_TRY(EngineHandle::in_dynamic_runner(session));
    runner::LoadOpencl request{0, EW_TRY(store_plan(target, plan, session.link)), found.options};
    request.load.threads = found.cpu_threads;
    const runner::LoadedOpencl reply = EW_TRY(handle->post(request)());
    return std::unique_ptr<Engine>(
        std::make_unique<ResidentEngine>(std::move(handle), plan, LoadInfo{reply.loaded, report_of(reply)}));
  }

  Result<std::vector<Description>> accelerators(Device& device,
                                                const BackendOptionValues& flags) const override {
    const runner::FindOpencl request{0, EW_TRY(opencl_options(flags, device.is_remote()))};
    const runner::OpenclDevices found = EW_TRY(ask_dynamic_runner(device, request));
    std::vector<Description> gpus;
    while (gpus.size() < found.all.size()) gpus.push_back(describe_gpu(found.all[gpus.size()], gpus.size()));
    return gpus;
  }

  Result<std::vector<Path>> fetch_caches(Device& device, const BackendOptionValues& flags,
                                         const Path& folder) const override {
    const runner::FetchOpenclCaches request{0, EW_TRY(opencl_options(flags, device.is_remote())).library};
    std::vector<Path> paths;
    for (const auto& [file, bytes] :
         EW_TRY(ask_dynamic_runner(device, request, runner::kMaxFetchedBytes)).files)
      EW_TRY(write_file(paths.emplace_back(folder / file), bytes));
    if (!paths.empty()) return paths;
    return invalid("it has no OpenCL cache yet")
        .hint("run a model there first, with --backend opencl --tune");
  }

 private:
  struct Installation {
    opencl::Options options;
    int64_t cpu_threads;  // for the steps that fall back to the CPU
  };
};

}  // namespace

const Backend& opencl_backend() {
  static const OpenclBackend backend;
  return backend;
}

}  // namespace edgewise
