#include "targets/backends/nvdla/dimg.h"

#include <algorithm>
#include <cstring>

#include "base/file.h"

namespace edgewise {

Result<Tensor> read_dimg(std::string_view file, const Shape& shape, float scale) {
  const TensorType type{DType::kFloat32, shape};
  constexpr uint32_t kInt8Formats[] = {40, 41}, kFp16Format = 43;
  struct {
    char magic[4];
    uint32_t version, format, width, height, channels, unused[3];
  } header{};
  const Error garbled = device_failure("its output.dimg is garbled");
  if (file.size() < sizeof header || !file.starts_with("DIMG")) return garbled;
  std::memcpy(&header, file.data(), sizeof header);
  file.remove_prefix(sizeof header);
  const bool is_int8 = scale > 0;
  if (is_int8 ? std::ranges::count(kInt8Formats, header.format) == 0 : header.format != kFp16Format)
    return device_failure("its output.dimg has format {}, which is not {}", header.format,
                          is_int8 ? "int8" : "float16");
  if (saturating_multiply(saturating_multiply(header.width, header.height), header.channels) !=
      type.elements())
    return device_failure("its output.dimg is {}x{}x{}, and the model's output is {}", header.channels,
                          header.height, header.width, type);
  Tensor stored({is_int8 ? DType::kInt8 : DType::kFloat16, type.shape});
  if (file.size() != stored.bytes().size()) return garbled;
  std::ranges::copy(bytes_of(file), stored.bytes().begin());
  std::vector<float> values = stored.to_vector<float>();
  for (float& value : values) value *= is_int8 ? scale : 1;
  return Tensor::of(type.shape, values);
}

}  // namespace edgewise
