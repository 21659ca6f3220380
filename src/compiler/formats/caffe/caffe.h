// Caffe models are translated into ONNX messages, so that nothing after this knows of them.
#pragma once

#include <string_view>

#include "base/file.h"

namespace onnx {
class ModelProto;
}

namespace edgewise::caffe {

// From the contents of the two files. Unsupported layers are all named in one error.
Result<void> translate(std::string_view prototxt, std::string_view caffemodel, onnx::ModelProto& model);

// Whether the name ends in .prototxt or .caffemodel.
bool is_caffe_file(const Path& path);
// Translates either file, given its contents, with `weights` or else its twin from the same folder. Returns
// the other file's path.
Result<Path> translate_with_twin(const Path& path, std::string_view contents, const Path& weights,
                                 onnx::ModelProto& model);

}  // namespace edgewise::caffe
