#include "engine/opencl/buffers.h"

#include <algorithm>
#include <numeric>

#include "base/hash.h"

namespace edgewise::opencl {
namespace {

constexpr int64_t kBufferAlignment = 128;

Result<void> check_room(const DeviceInfo& device, int64_t largest, int64_t total) {
  const auto too_little = [&](const char* what, int64_t needed, int64_t limit) {
    return device_failure("{} has too little memory: {} {} MiB, and it allows {} MiB", device.name, what,
                          divide_up(needed, 1 << 20), limit >> 20)
        .hint("use --opencl-precision fp16, or a smaller input or batch");
  };
  if (largest > device.max_buffer_bytes)
    return too_little("one tensor takes", largest, device.max_buffer_bytes);
  if (total > device.memory_bytes) return too_little("the model takes at least", total, device.memory_bytes);
  return {};
}

}  // namespace

BufferPlan BufferPlan::of(const Uses& uses) {
  std::map<const Memory*, size_t> last_use;
  for (size_t task = 0; task < uses.size(); ++task) {
    for (const Operand* operand : uses[task]) last_use[operand->memory.get()] = task;
  }
  BufferPlan plan;
  std::multimap<int64_t, size_t> idle;  // by size
  // Takes the smallest idle buffer that is large enough, or else grows the largest.
  const auto take = [&](int64_t bytes) {
    if (idle.empty()) {
      plan.bytes.push_back(bytes);
      return plan.bytes.size() - 1;
    }
    auto best = idle.lower_bound(bytes);
    const size_t buffer = idle.extract(best == idle.end() ? --best : best).mapped();
    plan.bytes[buffer] = std::max(plan.bytes[buffer], bytes);
    return buffer;
  };
  for (size_t task = 0; task < uses.size(); ++task) {
    for (const Operand* operand : uses[task]) {
      const Memory* memory = operand->memory.get();
      if (!memory->contents && !plan.buffer_of.contains(memory)) plan.buffer_of[memory] = take(memory->bytes);
    }
    for (const Operand* operand : uses[task]) {
      const auto last = last_use.find(operand->memory.get());
      if (operand->memory->contents || last == last_use.end() || last->second != task) continue;
      const size_t buffer = plan.buffer_of[last_use.extract(last).key()];
      idle.emplace(plan.bytes[buffer], buffer);
    }
  }
  return plan;
}

Result<Owned<cl_mem>> Buffers::add(const Context& context, int64_t bytes,
                                   std::span<const std::byte> contents) {
  const int64_t size = margin_ + round_up(bytes, kBufferAlignment);
  bytes_ += size;
  EW_TRY(check_room(context.device, size, bytes_));
  const std::shared_ptr<std::byte> staged = edgewise::allocate(size);
  std::copy(contents.begin(), contents.end(), staged.get() + margin_);
  return make(
      "allocate a buffer", context.api.clReleaseMemObject, context.api.clCreateBuffer, context.handle.get(),
      (contents.empty() ? CL_MEM_READ_WRITE : CL_MEM_READ_ONLY) | CL_MEM_COPY_HOST_PTR, size, staged.get());
}

Result<Buffers> Buffers::allocate(const Context& context, const Uses& uses) {
  Buffers buffers;
  buffers.margin_ = kBufferAlignment;
  for (const std::vector<const Operand*>& operands : uses) {
    for (const Operand* operand : operands)
      buffers.margin_ =
          std::max(buffers.margin_, round_up(operand->zeros * size_of(operand->storage), kBufferAlignment));
  }
  const BufferPlan plan = BufferPlan::of(uses);
  const int64_t total = std::accumulate(plan.bytes.begin(), plan.bytes.end(), int64_t{0});
  for (const int64_t bytes : plan.bytes) EW_TRY(check_room(context.device, bytes, total));

  std::vector<Owned<cl_mem>> working;
  working.reserve(plan.bytes.size());
  for (const int64_t bytes : plan.bytes) working.push_back(EW_TRY(buffers.add(context, bytes, {})));
  for (const auto& [memory, buffer] : plan.buffer_of) buffers.buffers_[memory] = working[buffer];
  buffers.fault_ = EW_TRY(buffers.add(context, 0, {}));

  // Equal constants share a buffer: a detector's heads have the same weights at every pyramid level.
  std::map<Hash, Owned<cl_mem>> constants;
  for (const std::vector<const Operand*>& operands : uses) {
    for (const Operand* operand : operands) {
      Owned<cl_mem>& buffer = buffers.buffers_[operand->memory.get()];
      if (buffer) continue;
      const Tensor contents = operand->memory->contents();
      Owned<cl_mem>& same = constants[Hash::of(contents.bytes())];
      if (!same) same = EW_TRY(buffers.add(context, std::ssize(contents.bytes()), contents.bytes()));
      buffer = same;
    }
  }
  return buffers;
}

}  // namespace edgewise::opencl
