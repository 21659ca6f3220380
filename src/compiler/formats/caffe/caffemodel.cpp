#include "compiler/formats/caffe/caffemodel.h"

#include <algorithm>

namespace edgewise::caffe {
namespace {

// Field numbers, from Caffe's caffe.proto.
struct LayerFields {
  uint64_t in_net, name, blobs;
};
constexpr LayerFields kLayerFields[] = {{100, 1, 7}, {2, 4, 6}};  // `layer`, and the older `layers`
constexpr uint64_t kBlobWidth = 4, kBlobFloats = 5, kBlobShape = 7, kBlobDoubles = 8, kShapeDim = 1;
constexpr size_t kMostBlobs = 64;  // of one layer

Error damaged() {
  return invalid("the caffemodel is truncated or damaged").hint("copy or download it again");
}

Result<uint64_t> take_varint(std::string_view& bytes) {
  uint64_t value = 0;
  for (int shift = 0; shift < 64 && !bytes.empty(); shift += 7) {
    const auto byte = static_cast<uint8_t>(bytes[0]);
    bytes.remove_prefix(1);
    value |= uint64_t{byte & 0x7fu} << shift;
    if (byte < 0x80) return value;
  }
  return damaged();
}

// A field of a protobuf message. A repeated number's payloads, packed or not, simply follow each other.
struct WireField {
  uint64_t number;
  std::string_view payload;

  static Result<WireField> take(std::string_view& message) {
    enum WireType { kVarint = 0, kFixed64 = 1, kDelimited = 2, kFixed32 = 5 };
    const uint64_t tag = EW_TRY(take_varint(message));
    uint64_t length = 0;
    switch (tag & 7) {
      case kVarint: {
        std::string_view rest = message;
        EW_TRY(take_varint(rest));
        length = message.size() - rest.size();
        break;
      }
      case kFixed64: length = 8; break;
      case kDelimited: length = EW_TRY(take_varint(message)); break;
      case kFixed32: length = 4; break;
      default: return damaged();
    }
    if (tag >> 3 == 0 || length > message.size()) return damaged();
    const WireField field{tag >> 3, message.substr(0, length)};
    message.remove_prefix(length);
    return field;
  }
};

Result<Shape> parse_blob_shape(std::string_view message) {
  Shape shape;
  while (!message.empty()) {
    WireField field = EW_TRY(WireField::take(message));
    while (field.number == kShapeDim && !field.payload.empty() && std::ssize(shape) <= kMaxRank)
      shape.push_back(static_cast<int64_t>(EW_TRY(take_varint(field.payload))));
  }
  return shape;
}

Result<Tensor> parse_blob(std::string_view message) {
  TensorType type;
  Shape old_shape;  // num, channels, height and width, which are fields 1 to 4
  std::string floats, doubles;
  while (!message.empty()) {
    WireField field = EW_TRY(WireField::take(message));
    if (field.number == kBlobShape) type.shape = EW_TRY(parse_blob_shape(field.payload));
    if (field.number == kBlobFloats) floats += field.payload;
    if (field.number == kBlobDoubles) doubles += field.payload;
    if (field.number > kBlobWidth) continue;
    old_shape.resize(kBlobWidth);
    old_shape[field.number - 1] = static_cast<int64_t>(EW_TRY(take_varint(field.payload)));
  }
  if (!old_shape.empty()) type.shape = old_shape;
  if (!doubles.empty()) type.dtype = DType::kFloat64;
  const std::string& data = doubles.empty() ? floats : doubles;
  EW_TRY(type.check());
  if (std::ssize(data) != type.bytes())
    return invalid("a blob is declared {}, but holds {} bytes", type, data.size());
  Tensor blob(type);
  std::copy(data.begin(), data.end(), reinterpret_cast<char*>(blob.bytes().data()));
  return blob.converted(DType::kFloat32);
}

Result<void> add_layer_weights(std::string_view message, const LayerFields& numbers, Weights& weights) {
  std::string name;
  std::vector<std::string_view> blobs;
  while (!message.empty()) {
    const WireField field = EW_TRY(WireField::take(message));
    if (field.number == numbers.name) name = field.payload;
    if (field.number == numbers.blobs) blobs.push_back(field.payload);
    if (blobs.size() > kMostBlobs) return damaged();
  }
  if (!blobs.empty() && weights.contains(name)) return invalid("two layers called '{}' have weights", name);
  for (const std::string_view blob : blobs)
    weights[name].push_back(EW_TRY(parse_blob(blob).within("layer '{}'", name)));
  return {};
}

}  // namespace

Result<Weights> parse_caffemodel(std::string_view bytes) {
  Weights weights;
  while (!bytes.empty()) {
    const WireField field = EW_TRY(WireField::take(bytes));
    for (const LayerFields& numbers : kLayerFields) {
      if (field.number == numbers.in_net) EW_TRY(add_layer_weights(field.payload, numbers, weights));
    }
  }
  return weights;
}

}  // namespace edgewise::caffe
