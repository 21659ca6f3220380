#include "engine/opencl/dot_product.h"

namespace edgewise::opencl {

// A vendor's own extension comes first, since it names an instruction, while Khronos's may be emulated.
std::optional<DotProduct> find_dot_product(const Api& api, cl_device_id id) {
  const std::string extensions =
      " " + query_info<std::string>(api.clGetDeviceInfo, id, CL_DEVICE_EXTENSIONS) + " ";
  const auto has = [&](const std::string& name) {
    return extensions.find(" " + name + " ") != std::string::npos;
  };
  if (has("cl_qcom_dot_product8")) return DotProduct{"qcom_dot8", "2.0"};
  if (has("cl_arm_integer_dot_product_accumulate_int8")) return DotProduct{"arm_dot_acc", "1.2", true};
  if (has("cl_arm_integer_dot_product_int8")) return DotProduct{"arm_dot", "1.2", true};
  if (!has("cl_khr_integer_dot_product")) return std::nullopt;

  const auto inputs = query_info<cl_device_integer_dot_product_capabilities_khr>(
      api.clGetDeviceInfo, id, CL_DEVICE_INTEGER_DOT_PRODUCT_CAPABILITIES_KHR);
  if ((inputs & CL_DEVICE_INTEGER_DOT_PRODUCT_INPUT_4x8BIT_PACKED_KHR) == 0) return std::nullopt;
  // Version 1 of the extension lacks this query, and so counts as emulated.
  const auto speed = query_info<cl_device_integer_dot_product_acceleration_properties_khr>(
      api.clGetDeviceInfo, id, CL_DEVICE_INTEGER_DOT_PRODUCT_ACCELERATION_PROPERTIES_4x8BIT_PACKED_KHR);
  if (speed.mixed_signedness_accelerated) return DotProduct{"khr_dot_su", "3.0"};
  return DotProduct{"khr_dot_ss", "3.0", true, speed.signed_accelerated != 0};
}

}  // namespace edgewise::opencl
