// Work for a device, described without one. Nothing is allocated, packed or compiled until a launch is bound,
// so a step can afford to offer many ways of running, of which one is taken.
#pragma once

#include <array>
#include <functional>
#include <string>
#include <variant>
#include <vector>

#include "base/tensor.h"

namespace edgewise::opencl {

// Kernels count elements in 32 bits, and may add two such counts.
inline constexpr int64_t kMostElements = int64_t{1} << 30;
inline constexpr int64_t kWidestVector = 16;

// What will have a buffer. It is known by its address.
struct Memory {
  int64_t bytes = 0;
  std::function<Tensor()> contents;  // null for what a run writes
};

// A tensor within a Memory. All counts are of elements.
struct Operand {
  std::shared_ptr<const Memory> memory;
  DType storage = DType::kFloat32;
  Shape shape, strides;
  int64_t offset = 0;
  int64_t zeros = 0;  // that the kernel reads from the start of the buffer, as padding
  bool is_image = false;

  static Operand dense(const TensorType& type, std::function<Tensor()> contents = nullptr);
  static Operand constant(const Tensor& values);

  int64_t elements() const { return product(shape); }
  // The distance from one run of the last axis to the next.
  int64_t pitch() const;
  // The offset of its lowest element, and that past its highest.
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
  std::vector<Argument> arguments;
  Range items{};
  // With none, binding chooses. Items past the last are started to fill a group, and return at once.
  std::optional<Range> group;
  bool needs_its_group = false;  // the kernel is compiled for it
  // Its integers are compiled in, which saves arithmetic on addresses and costs a program for this layer
  // alone.
  bool is_specialized = false;
  int64_t slice = 0;  // under a limit on a launch's time, the rows of groups in one

  // `width` is the number of floats in the kernel's Vector.
  Launch(std::string_view kernel, int64_t width, Range items);

  Launch& define(std::string_view name, std::string_view text);
  Launch& define(std::string_view name, int64_t value) { return define(name, std::to_string(value)); }
  Launch& define_if(bool condition, std::string_view name) { return condition ? define(name, 1) : *this; }

  // Each adds arguments. The tensor that is written is called "y". A vector has 1, 2, 4 or 8 elements, and
  // zeros make up the number.
  Launch& tensor(std::string_view name, const Operand& operand);
  Launch& int_vector(const Shape& values);
  Launch& float_vector(std::vector<float> values);
  Launch& ints(const Shape& values);
  Launch& floats(const std::vector<float>& values);

  std::vector<const Operand*> operands() const;
  // "conv", or "specialized_conv".
  std::string entry_name() const;
  // For a specialized launch, the source of a kernel with the same parameters that calls the general one.
  std::string entry_source() const;
};

// One way to run a step.
struct Way {
  std::string name;  // "conv_4x8"
  std::vector<Launch> launches;
};

// The first is expected to be the quickest.
using Ways = std::vector<Way>;

}  // namespace edgewise::opencl
