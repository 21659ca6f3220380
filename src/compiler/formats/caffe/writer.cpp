#include "compiler/formats/caffe/writer.h"

#include <google/protobuf/io/coded_stream.h>
#include <google/protobuf/io/zero_copy_stream_impl_lite.h>

#include "base/file.h"
#include "compiler/formats/caffe/caffemodel.h"
#include "compiler/formats/wire.h"

namespace edgewise::caffe {
namespace {

void write_blob(const Tensor& tensor, std::string* bytes) {
  formats::UnknownFieldSet blob, shape;
  {
    google::protobuf::io::StringOutputStream dims(shape.AddLengthDelimited(kShapeDims));
    google::protobuf::io::CodedOutputStream packed(&dims);
    for (const int64_t size : tensor.shape()) packed.WriteVarint64(size);
  }
  *blob.AddLengthDelimited(kBlobFloats) = text_of(tensor.bytes());
  shape.SerializeToString(blob.AddLengthDelimited(kBlobShape));
  blob.SerializeToString(bytes);
}

}  // namespace

NetworkFiles write_network(const std::vector<WrittenLayer>& layers) {
  NetworkFiles files;
  formats::UnknownFieldSet net;
  for (const WrittenLayer& layer : layers) {
    files.prototxt += fmt::format("layer {{\n  name: \"{}\"\n  type: \"{}\"\n", layer.name, layer.type);
    for (const std::string& bottom : layer.bottoms)
      files.prototxt += fmt::format("  bottom: \"{}\"\n", bottom);
    files.prototxt += fmt::format("  top: \"{}\"\n", layer.name);
    files.prototxt += layer.parameters.empty() ? "}\n" : fmt::format("  {}\n}}\n", layer.parameters);

    formats::UnknownFieldSet stored;
    stored.AddLengthDelimited(kLayerFields.name, layer.name);
    stored.AddLengthDelimited(kLayerFields.type, layer.type);
    for (const Tensor& blob : layer.blobs) write_blob(blob, stored.AddLengthDelimited(kLayerFields.blobs));
    stored.SerializeToString(net.AddLengthDelimited(kLayerFields.in_net));
  }
  net.SerializeToString(&files.caffemodel);
  return files;
}

}  // namespace edgewise::caffe
