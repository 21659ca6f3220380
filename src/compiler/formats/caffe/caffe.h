// Translates Caffe models into ONNX messages, so that no later stage knows about Caffe.
#pragma once

#include <string_view>

#include "base/file.h"

namespace onnx {
class ModelProto;
}

namespace edgewise::caffe {

// Takes the contents of the two files. One error names all unsupported layers.
Result<void> translate(std::string_view prototxt, std::string_view caffemodel, onnx::ModelProto& model);

// Whether the name ends in .prototxt or .caffemodel.
bool is_caffe_file(const Path& path);
// Translates either file of a pair. The other is `weights`, or is found in the same folder. Returns its path.
Result<Path> translate_pair(const Path& path, std::string_view contents, const Path& weights,
                            onnx::ModelProto& model);

}  // namespace edgewise::caffe
