#include "engine/opencl/launch.h"

#include <bit>

#include "engine/runtime/views.h"

namespace edgewise::opencl {

Operand Operand::dense(const TensorType& type, std::function<Tensor()> contents) {
  return {std::make_shared<const Memory>(Memory{type.bytes(), std::move(contents)}),
          type.dtype == DType::kBool ? DType::kUint8 : type.dtype, type.shape, strides_of(type.shape)};
}

Operand Operand::constant(const Tensor& values) {
  return dense(values.type(), [values] { return values; });
}

int64_t Operand::pitch() const { return runtime::pitch_of(shape, strides); }

std::pair<int64_t, int64_t> Operand::extent() const {
  int64_t low = offset, high = offset + 1;
  for (size_t axis = 0; axis < shape.size(); ++axis)
    (strides[axis] < 0 ? low : high) += (shape[axis] - 1) * strides[axis];
  return {low, high};
}

Launch::Launch(std::string_view kernel, int64_t width, Range items) : kernel(kernel), items(items) {
  define("WIDTH", width);
}

Launch& Launch::define(std::string_view name, std::string_view text) {
  definitions += fmt::format("#define {} {}\n", name, text);
  return *this;
}

Launch& Launch::tensor(std::string_view name, const Operand& operand) {
  arguments.emplace_back(Named{name, operand});
  return define(fmt::format("{}_is", name), operand.is_image ? "image" : name_of(operand.storage));
}

Launch& Launch::int_vector(const Shape& values) {
  std::vector<int32_t> narrow(values.begin(), values.end());
  narrow.resize(std::bit_ceil(narrow.size()));
  arguments.emplace_back(std::move(narrow));
  return *this;
}

Launch& Launch::float_vector(std::vector<float> values) {
  values.resize(std::bit_ceil(values.size()));
  arguments.emplace_back(std::move(values));
  return *this;
}

Launch& Launch::ints(const Shape& values) {
  for (const int64_t value : values) int_vector({value});
  return *this;
}

Launch& Launch::floats(const std::vector<float>& values) {
  for (const float value : values) float_vector({value});
  return *this;
}

std::vector<const Operand*> Launch::operands() const {
  std::vector<const Operand*> found;
  for (const Argument& argument : arguments) {
    if (const auto* named = std::get_if<Named>(&argument)) found.push_back(&named->operand);
  }
  return found;
}

std::string Launch::entry_name() const {
  return fmt::format("{}{}", is_specialized ? "specialized_" : "", kernel);
}

std::string Launch::entry_source() const {
  if (!is_specialized) return "";
  const auto type = [](std::string_view scalar, size_t count) {
    return count == 1 ? std::string(scalar) : fmt::format("{}{}", scalar, count);
  };
  std::vector<std::string> parameters, values;
  for (const Argument& argument : arguments) {
    const std::string name = fmt::format("argument{}", values.size());
    if (const auto* named = std::get_if<Named>(&argument)) {
      parameters.push_back(fmt::format("{}({})", named->name == "y" ? "OUTPUT" : "INPUT", named->name));
      values.push_back(fmt::format("PASS({})", named->name));
    } else if (const auto* ints = std::get_if<std::vector<int32_t>>(&argument)) {
      parameters.push_back(fmt::format("{} {}", type("int", ints->size()), name));
      values.push_back(fmt::format("({})({})", type("int", ints->size()), fmt::join(*ints, ", ")));
    } else {
      parameters.push_back(
          fmt::format("{} {}", type("float", std::get<std::vector<float>>(argument).size()), name));
      values.push_back(name);
    }
  }
  return fmt::format("kernel void {}({}) {{ {}({}); }}\n", entry_name(), fmt::join(parameters, ", "), kernel,
                     fmt::join(values, ", "));
}

}  // namespace edgewise::opencl
