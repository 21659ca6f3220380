#include "compiler/formats/caffe/writer.h"

#include "base/file.h"

namespace edgewise::caffe {
namespace {

std::string varint_of(uint64_t value) {
  std::string bytes;
  for (; value >= 0x80; value >>= 7) bytes += static_cast<char>(value | 0x80);
  return bytes + static_cast<char>(value);
}

std::string delimited_field(uint64_t number, std::string_view payload) {
  return (varint_of(number << 3 | 2) + varint_of(payload.size())).append(payload);
}

}  // namespace

NetworkFiles write_network(const std::vector<WrittenLayer>& layers) {
  // Field numbers, from Caffe's caffe.proto.
  constexpr uint64_t kNetLayer = 100, kName = 1, kType = 2, kBlobs = 7, kFloats = 5, kShape = 7, kDims = 1;
  NetworkFiles files;
  for (const WrittenLayer& layer : layers) {
    files.prototxt += fmt::format("layer {{\n  name: \"{}\"\n  type: \"{}\"\n", layer.name, layer.type);
    for (const std::string& bottom : layer.bottoms)
      files.prototxt += fmt::format("  bottom: \"{}\"\n", bottom);
    files.prototxt += fmt::format("  top: \"{}\"\n", layer.name);
    files.prototxt += layer.parameters.empty() ? "}\n" : fmt::format("  {}\n}}\n", layer.parameters);

    std::string stored = delimited_field(kName, layer.name) + delimited_field(kType, layer.type);
    for (const Tensor& blob : layer.blobs) {
      std::string sizes;
      for (const int64_t size : blob.shape()) sizes += varint_of(size);
      stored += delimited_field(kBlobs, delimited_field(kFloats, text_of(blob.bytes())) +
                                            delimited_field(kShape, delimited_field(kDims, sizes)));
    }
    files.caffemodel += delimited_field(kNetLayer, stored);
  }
  return files;
}

}  // namespace edgewise::caffe
