// Describes kernel launches without touching a device. Nothing is allocated, packed or compiled until a
// launch is bound, so a step can cheaply list many kernel candidates, of which one is used.
#pragma once

#include <array>
#include <functional>
#include <string>
#include <variant>
#include <vector>

#include "base/tensor.h"

namespace edgewise::opencl {

// Kernels count elements in 32 bits, and may add two such counts.
inline constexpr int64_t kMaxKernelElements = int64_t{1} << 30;
inline constexpr int64_t kWidestVector = 16;

// Memory that will be assigned a buffer. Its address is its identity.
struct Memory {
  int64_t bytes = 0;
  std::function<Tensor()> contents;  // null unless constant
};

// A tensor within a Memory. All counts are of elements.
struct Operand {
  std::shared_ptr<const Memory> memory;
  DType storage = DType::kFloat32;
  Shape shape, strides;
  int64_t offset = 0;
  int64_t zeros = 0;  // read from the start of the buffer, as padding
  bool is_image = false;

  static Operand dense(const TensorType& type, std::function<Tensor()> contents = nullptr);
  static Operand constant(const Tensor& values);

  int64_t elements() const { return product(shape); }
  // The distance from one run of the last axis to the next.
  int64_t pitch() const;
  // The offsets of the lowest element, and of the element past the highest.
  std::pair<int64_t, int64_t> extent() const;
};

using Range = std::array<int64_t, 2>;

struct Launch {
  struct Named {
    std::string_view name;
    Operand operand;
  };
  using Argument = std::variant<Named, std::vector<int32_t>, std::vector<float>>;

  std::string_view kernel;  // also the name of its file
  std::string definitions;
  std::string_view language = "1.2";  // the version of OpenCL C
  bool uses_extension = false;        // a driver may advertise one, and still fail to build the kernel
  std::vector<Argument> arguments;
  Range items{};
  // The work-group size, or none to let Kernel::bind() choose. Surplus work-items return at once.
  std::optional<Range> group;
  bool requires_group = false;  // the kernel is compiled for `group`
  // Compiles the integer arguments in, which saves address arithmetic but costs one program per layer.
  bool is_specialized = false;
  int64_t slice = 0;  // rows of work-groups per enqueue, under --launch-limit

  // `width` is the number of floats in the kernel's Vector.
  Launch(std::string_view kernel, int64_t width, Range items);

  Launch& define(std::string_view name, std::string_view text);
  Launch& define(std::string_view name, int64_t value) { return define(name, std::to_string(value)); }
  Launch& define_if(bool condition, std::string_view name) { return condition ? define(name, 1) : *this; }

  // Each of these appends arguments. The output tensor must be called "y". A vector is padded with zeros to
  // 1, 2, 4 or 8 elements.
  Launch& tensor(std::string_view name, const Operand& operand);
  Launch& int_vector(const Shape& values);
  Launch& float_vector(std::vector<float> values);
  Launch& ints(const Shape& values);
  Launch& floats(const std::vector<float>& values);

  std::vector<const Operand*> operands() const;
  // "conv", or "specialized_conv".
  std::string entry_name() const;
  // For a specialized launch, the source of a wrapper kernel that calls the general kernel with constants.
  std::string entry_source() const;
};

// The launches of one implementation of a step.
struct KernelCandidate {
  std::string name;  // "conv_4x8"
  std::vector<Launch> launches;
};

// The first is expected to be the fastest.
using Candidates = std::vector<KernelCandidate>;

}  // namespace edgewise::opencl
