#pragma once

#include <map>

#include "engine/opencl/context.h"
#include "engine/opencl/launch.h"

namespace edgewise::opencl {

// The operands that each task reads and writes, in the order of the tasks.
using Uses = std::vector<std::vector<const Operand*>>;

// Assigns a buffer to each Memory that runs write. Memories whose lifetimes do not overlap share a buffer.
// There is no single arena, since phones limit the size of a buffer and drivers track hazards per buffer.
struct BufferPlan {
  std::map<const Memory*, size_t> buffer_of;
  std::vector<int64_t> bytes;

  static BufferPlan of(const Uses& uses);
};

// The device memory of a list of tasks. Every buffer starts with read-only zeros, which padding reads.
class Buffers {
 public:
  static Result<Buffers> allocate(const Context& context, const Uses& uses);

  cl_mem of(const Operand& operand) const { return buffers_.at(operand.memory.get()).get(); }
  // The element of the buffer that the operand's offset counts from.
  int64_t origin(const Operand& operand) const { return margin_ / size_of(operand.storage); }
  // One int, where kernels report a bad access under --check-bounds.
  cl_mem fault() const { return fault_.get(); }
  int64_t bytes() const { return bytes_; }

 private:
  Result<Owned<cl_mem>> add(const Context& context, int64_t bytes, std::span<const std::byte> contents);

  std::map<const Memory*, Owned<cl_mem>> buffers_;
  Owned<cl_mem> fault_;
  int64_t margin_ = 0, bytes_ = 0;
};

}  // namespace edgewise::opencl
