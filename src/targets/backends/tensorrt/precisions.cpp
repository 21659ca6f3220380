#include "targets/backends/tensorrt/precisions.h"

#include <algorithm>

namespace edgewise {
namespace {

Result<void> check_qdq(const ModelInfo& info, const ModelInfo::Node& node, TensorRtPrecisions& precisions) {
  const auto value_of = [&](const std::vector<ModelInfo::Use>& uses, size_t index) {
    return index < uses.size() && uses[index].value ? info.values[*uses[index].value] : ModelInfo::Value{};
  };
  const ModelInfo::Value data = value_of(node.inputs, 0), scale = value_of(node.inputs, 1),
                         zero = value_of(node.inputs, 2);
  const std::string quantized = node.op == "QuantizeLinear" ? value_of(node.outputs, 0).dtype : data.dtype;
  if (quantized == "int32") return unsupported("its bias is in int32, and TensorRT wants it in float");
  if (quantized.starts_with("uint") || quantized == "int16")
    return unsupported("it quantizes to {}, and TensorRT takes only signed types of up to 8 bits", quantized);
  if (zero.constant &&
      std::ranges::any_of(zero.constant->bytes(), [](std::byte b) { return b != std::byte{0}; }))
    return unsupported("it has a zero point, and TensorRT is symmetric");
  if (!data.is_static && scale.elements() > 1) return unsupported("TensorRT has one scale for an activation");
  precisions.int8 |= quantized == "int8";
  precisions.int4 |= quantized == "int4";
  precisions.float8 |= quantized.starts_with("float8");
  return {};
}

Result<void> check_ports(const ModelInfo& info, const TensorRtVersion& version) {
  for (const std::vector<ModelInfo::Port>* ports : {&info.inputs, &info.outputs}) {
    for (const ModelInfo::Port& port : *ports) {
      // TensorRT would narrow these types, and then silently misread their files.
      const std::string dtype = port.value ? info.values[*port.value].dtype : "";
      if (dtype == "float64" || (dtype == "int64" && version.major < 10))
        return unsupported("'{}' is {}, which TensorRT {} lacks", port.name, dtype, version.major)
            .hint("export the model with 32-bit inputs and outputs");
      if (ports == &info.inputs && port.name.find_first_of(",'") != std::string::npos)
        return unsupported("trtexec's flags cannot hold the name '{}'", port.name).hint("rename that input");
    }
  }
  return {};
}

}  // namespace

Result<TensorRtPrecisions> TensorRtPrecisions::of(const ModelInfo& info, const TensorRtVersion& version) {
  EW_TRY(check_ports(info, version));
  TensorRtPrecisions precisions{.float16 =
                                    std::ranges::count(info.values, "float16", &ModelInfo::Value::dtype) > 0};
  for (const ModelInfo::Node& node : info.nodes) {
    Result<void> taken;
    if (node.op == "QuantizeLinear" || node.op == "DequantizeLinear")
      taken = check_qdq(info, node, precisions);
    if (node.op.find("QLinear") != std::string::npos || node.op.ends_with("Integer") ||
        node.op == "DynamicQuantizeLinear")
      taken = unsupported("TensorRT has no {}", node.op);
    if (!taken.ok())
      return taken.error()
          .within("node '{}'", node.name)
          .hint("quantize the float model with --target tensorrt");
  }
  if (precisions.float8 && version.major < 10) return unsupported("8-bit floats need TensorRT 10");
  if (precisions.int4 && !version.is_at_least(10, 1)) return unsupported("4-bit weights need TensorRT 10.1");
  return precisions;
}

}  // namespace edgewise
