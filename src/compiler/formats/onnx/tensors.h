#pragma once

#include <map>

#include "compiler/formats/onnx/source.h"

namespace edgewise::formats {

// From and to TensorProto.DataType.
Result<DType> dtype_from_onnx(int64_t code);
int32_t dtype_to_onnx(DType dtype);
// Also names unsupported types. Empty for an unknown code.
std::string_view onnx_type_name(int64_t code);

// Reads the tensors of one model. Where it can, a tensor is a view of the model or of its external data.
class TensorReader {
 public:
  explicit TensorReader(std::shared_ptr<const Model::Source> source) : source_(std::move(source)) {}

  // Unless `proto` is part of the model, the result must not outlive it. Narrow types come as bytes.
  Result<Tensor> read(const onnx::TensorProto& proto);

 private:
  Result<Tensor> read_as(const onnx::TensorProto& proto, const TensorType& type);
  Result<Tensor> read_external(const onnx::TensorProto& proto, const TensorType& type);

  std::shared_ptr<const Model::Source> source_;
  std::map<Path, FileBytes> files_;
};

// The files that the model's tensors name as external data.
std::vector<Path> external_files(const Model::Source& source);

}  // namespace edgewise::formats
