#include "compiler/formats/caffe/caffemodel.h"

#include <google/protobuf/io/coded_stream.h>

#include <google/protobuf/io/zero_copy_stream_impl_lite.h>
#include <algorithm>

#include "base/file.h"
#include "compiler/formats/wire.h"

namespace edgewise::caffe {
namespace {

using formats::parse_message, formats::strings_in, formats::UnknownField, formats::UnknownFieldSet;

// The field numbers that we use of NetParameter, LayerParameter, V1LayerParameter, BlobProto and BlobShape.
struct LayerFields {
  int in_net, name, type, blobs;
};
constexpr LayerFields kLayerFields{100, 1, 2, 7}, kV1LayerFields{2, 4, 5, 6};
constexpr int kBlobFloats = 5, kBlobShape = 7, kBlobDoubles = 8, kShapeDims = 1;

constexpr size_t kMaxBlobs = 64;  // of one layer

Error damaged() {
  return invalid("the caffemodel is truncated or damaged").hint("copy or download it again");
}

// The values of an integer field, packed or not. Stops just past kMaxRank of them.
Result<Shape> sizes_in(const UnknownFieldSet& message, int number) {
  Shape sizes;
  for (int i = 0; i < message.field_count() && std::ssize(sizes) <= kMaxRank; ++i) {
    const UnknownField& field = message.field(i);
    if (field.number() != number) continue;
    if (field.type() == UnknownField::TYPE_VARINT) sizes.push_back(static_cast<int64_t>(field.varint()));
    if (field.type() != UnknownField::TYPE_LENGTH_DELIMITED) continue;
    const std::string& bytes = field.length_delimited();
    google::protobuf::io::CodedInputStream packed(reinterpret_cast<const uint8_t*>(bytes.data()),
                                                  static_cast<int>(bytes.size()));
    for (uint64_t size = 0; !packed.ExpectAtEnd() && std::ssize(sizes) <= kMaxRank;) {
      if (!packed.ReadVarint64(&size)) return damaged();
      sizes.push_back(static_cast<int64_t>(size));
    }
  }
  return sizes;
}

// The bytes of a repeated float or double field, packed or not.
std::string reals_in(const UnknownFieldSet& message, int number) {
  std::string bytes;
  const auto append = [&](auto bits) { bytes.append(reinterpret_cast<const char*>(&bits), sizeof bits); };
  for (int i = 0; i < message.field_count(); ++i) {
    const UnknownField& field = message.field(i);
    if (field.number() != number) continue;
    if (field.type() == UnknownField::TYPE_LENGTH_DELIMITED) bytes += field.length_delimited();
    if (field.type() == UnknownField::TYPE_FIXED32) append(field.fixed32());
    if (field.type() == UnknownField::TYPE_FIXED64) append(field.fixed64());
  }
  return bytes;
}

Result<Tensor> parse_blob(std::string_view bytes) {
  UnknownFieldSet blob, shape;
  if (!parse_message(bytes, blob)) return damaged();
  for (const std::string_view field : strings_in(blob, kBlobShape)) {
    if (!parse_message(field, shape)) return damaged();
  }
  TensorType type{DType::kFloat32, EW_TRY(sizes_in(shape, kShapeDims))};
  // Old files give num, channels, height and width instead, as fields 1 to 4.
  for (int axis = 0; axis < 4; ++axis) {
    for (const int64_t size : EW_TRY(sizes_in(blob, axis + 1))) {
      type.shape.resize(4);
      type.shape[axis] = size;
    }
  }
  std::string data = reals_in(blob, kBlobDoubles);
  if (!data.empty()) type.dtype = DType::kFloat64;
  if (data.empty()) data = reals_in(blob, kBlobFloats);
  EW_TRY(type.check());
  if (std::ssize(data) != type.bytes())
    return invalid("a blob is declared {}, but holds {} bytes", type, data.size());
  Tensor tensor(type);
  std::ranges::copy(bytes_of(data), tensor.bytes().begin());
  return tensor.converted(DType::kFloat32);
}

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

Result<Weights> parse_caffemodel(std::string_view bytes) {
  UnknownFieldSet net, layer;
  if (!parse_message(bytes, net)) return damaged();
  Weights weights;
  for (const LayerFields& fields : {kLayerFields, kV1LayerFields}) {
    for (const std::string_view stored : strings_in(net, fields.in_net)) {
      if (!parse_message(stored, layer)) return damaged();
      const auto names = strings_in(layer, fields.name), blobs = strings_in(layer, fields.blobs);
      const std::string name(names.empty() ? "" : names.back());
      if (blobs.size() > kMaxBlobs) return damaged();
      if (!blobs.empty() && weights.contains(name))
        return invalid("two layers called '{}' have weights", name);
      for (const std::string_view blob : blobs)
        weights[name].push_back(EW_TRY(parse_blob(blob).within("layer '{}'", name)));
    }
  }
  return weights;
}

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
