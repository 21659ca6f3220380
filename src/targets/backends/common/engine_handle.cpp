#include "targets/backends/common/engine_handle.h"

#include <algorithm>

#include "targets/devices/local.h"

namespace edgewise {
namespace {

constexpr const char* kDynamicRunner = "edgewise-dynamic";

Result<Path> dynamic_runner_for(const runner::Machine& machine) {
  Result<Path> program = device_program((machine.is_android ? "android-" : "") + machine.abi, kDynamicRunner);
  if (program.ok() || !machine.is_android) return program;
  return device_failure("on Android, this back end needs a runner that is built with the Android NDK")
      .hint("set ANDROID_NDK to its folder, and run scripts/build android-{}", machine.abi);
}

bool are_outputs_valid(const runner::Outputs& outputs, const TensorTypes& types,
                       const runner::OutputSelection& wanted, int64_t samples) {
  // Decoders index their tables by a candidate's row and class.
  const std::optional<PreNmsTopK>& top_k = wanted.top_k;
  const auto is_in_range = [&](const Candidate& c) {
    return c.row >= 0 && c.row < top_k->level_ends.back() && c.class_index >= 0 &&
           c.class_index < top_k->classes.count;
  };
  const auto has_type = [&](const Tensor& tensor, const TensorType& type) {
    return wanted.keeps_shapes ? tensor.dtype() == type.dtype : tensor.type() == type;
  };
  return std::ranges::equal(outputs.tensors, types, has_type) &&
         std::ssize(outputs.candidates) == (top_k ? samples : 0) &&
         std::ranges::all_of(outputs.candidates,
                             [&](const auto& found) { return std::ranges::all_of(found, is_in_range); });
}

}  // namespace

Awaited<runner::Outputs> EngineHandle::checked_outputs(
    const std::vector<Port>& ports, const runner::OutputSelection& wanted, int64_t samples, int64_t batch,
    const std::function<Awaited<runner::Outputs>(int64_t bytes)>& send) {
  const Result<TensorTypes> types = reply_types(ports, wanted, divide_up(samples, batch));
  if (!types.ok()) return [types] { return types.error(); };
  int64_t bytes = wanted.keeps_shapes ? runner::kMaxFetchedBytes : 0;
  if (wanted.top_k) bytes = samples * wanted.top_k->max_candidates() * int64_t{sizeof(Candidate)};
  for (const TensorType& type : *types) bytes = saturating_add(bytes, type.bytes());
  return [reply = send(bytes), types, wanted, samples]() -> Result<runner::Outputs> {
    runner::Outputs outputs = EW_TRY(reply());
    if (are_outputs_valid(outputs, *types, wanted, samples)) return outputs;
    return device_failure("the runner's outputs are not those of the plan");
  };
}

Result<std::unique_ptr<EngineHandle>> EngineHandle::with_folder(Connection& link) {
  auto handle = std::make_unique<EngineHandle>(link);
  EW_TRY(handle->post(runner::Open{})());
  return handle;
}

Result<std::unique_ptr<EngineHandle>> EngineHandle::in_dynamic_runner(const DeviceSession& session) {
  const Device& device = session.device;
  const Path program = EW_TRY(dynamic_runner_for(device.machine()));
  std::unique_ptr<EngineHandle> handle = EW_TRY(with_folder(session.link));
  std::vector<std::string> command = device.emulator();
  command.push_back(device.is_remote() ? fmt::format("./{}", kDynamicRunner) : program.string());
  if (device.is_remote())
    EW_TRY(handle->put(kDynamicRunner, EW_TRY(FileBytes::open(program)), Blob::Kind::kRunner));
  EW_TRY(handle->post(runner::ExecDynamic{0, command})());
  return handle;
}

Result<void> EngineHandle::put(const std::string& name, const FileBytes& file, Blob::Kind kind) const {
  const Blob blob(kind, file.bytes());
  EW_TRY(link_.store(blob));
  EW_TRY(post(runner::Put{0, name, blob.key})());
  return {};
}

Awaited<std::string> EngineHandle::fetch(const std::string& name, int64_t max_bytes) const {
  return [reply = post(runner::Fetch{0, name, max_bytes}, max_bytes)]() -> Result<std::string> {
    return EW_TRY(reply()).bytes;
  };
}

}  // namespace edgewise
