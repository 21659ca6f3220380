#pragma once

#include <onnx/onnx_pb.h>

#include "compiler/formats/model.h"

namespace edgewise {

struct Model::Source {
  onnx::ModelProto proto;
  Path path;        // external data lies beside it
  Path other_file;  // the other file of a Caffe model
};

}  // namespace edgewise
