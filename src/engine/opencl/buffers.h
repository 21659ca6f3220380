#pragma once

#include <map>

#include "engine/opencl/context.h"
#include "engine/opencl/launch.h"

namespace edgewise::opencl {

// For each task in turn, what it reads and writes.
using Uses = std::vector<std::vector<const Operand*>>;

// Gives the memories that runs write a buffer each, and the same one to those that are not needed at once.
// They are not parts of one arena, since phones limit the size of a buffer and drivers track hazards by them.
struct BufferPlan {
  std::map<const Memory*, size_t> buffer_of;
  std::vector<int64_t> bytes;

  static BufferPlan of(const Uses& uses);
};

// The device's memory for some tasks. Every buffer starts with zeros that nothing writes to, for padding.
class Buffers {
 public:
  static Result<Buffers> allocate(const Context& context, const Uses& uses);

  cl_mem of(const Operand& operand) const { return buffers_.at(operand.memory.get()).get(); }
  // What its offset counts from, in elements.
  int64_t origin(const Operand& operand) const { return margin_ / size_of(operand.storage); }
  // One int, for the checking mode.
  cl_mem fault() const { return fault_.get(); }
  int64_t bytes() const { return bytes_; }

 private:
  Result<Owned<cl_mem>> add(const Context& context, int64_t bytes, std::span<const std::byte> contents);

  std::map<const Memory*, Owned<cl_mem>> buffers_;
  Owned<cl_mem> fault_;
  int64_t margin_ = 0, bytes_ = 0;
};

}  // namespace edgewise::opencl
