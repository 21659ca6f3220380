// The extensions that multiply four pairs of 8-bit integers and add the products to a 32-bit sum.
#pragma once

#include <optional>

#include "engine/opencl/api.h"

namespace edgewise::opencl {

// One of the built-in functions that kernels/dot_product.cl can call.
struct DotProduct {
  std::string_view name;       // the kernel tests for the macro USES_<name>
  std::string_view language;   // the version of OpenCL C in which compilers declare the function
  bool is_signed = false;      // whether both operands are signed, and not just the weights
  bool is_accelerated = true;  // false where the driver says that it only emulates the function
};

// The best that the device advertises. Its compiler may still refuse the function.
std::optional<DotProduct> find_dot_product(const Api& api, cl_device_id id);

}  // namespace edgewise::opencl
