#include "compiler/formats/onnx/tensors.h"

#include <algorithm>
#include <set>

#include "base/text.h"
#include "compiler/formats/onnx/narrow_types.h"

namespace edgewise::formats {
namespace {

using onnx::TensorProto;

constexpr std::pair<int32_t, DType> kDTypes[] = {
    {TensorProto::FLOAT, DType::kFloat32},  {TensorProto::FLOAT16, DType::kFloat16},
    {TensorProto::DOUBLE, DType::kFloat64}, {TensorProto::INT8, DType::kInt8},
    {TensorProto::INT16, DType::kInt16},    {TensorProto::INT32, DType::kInt32},
    {TensorProto::INT64, DType::kInt64},    {TensorProto::UINT8, DType::kUint8},
    {TensorProto::UINT16, DType::kUint16},  {TensorProto::UINT32, DType::kUint32},
    {TensorProto::UINT64, DType::kUint64},  {TensorProto::BOOL, DType::kBool}};

constexpr std::pair<int32_t, std::string_view> kOtherTypes[] = {{8, "string"},        {14, "complex64"},
                                                                {15, "complex128"},   {16, "bfloat16"},
                                                                {17, "float8e4m3fn"}, {18, "float8e4m3fnuz"},
                                                                {19, "float8e5m2"},   {20, "float8e5m2fnuz"},
                                                                {21, "uint4"},        {22, "int4"},
                                                                {23, "float4e2m1"},   {24, "float8e8m0"},
                                                                {25, "uint2"},        {26, "int2"}};

Error wrong_size(const TensorType& type, int64_t found, std::string_view unit) {
  return invalid("the tensor is declared {}, but holds {} {}", type, found, unit);
}

// A view of the elements if they are aligned, and otherwise a copy. Any nonzero byte is a true bool.
Tensor view_or_copy(const TensorType& type, const std::shared_ptr<std::byte>& bytes) {
  if (type.elements() == 0) return Tensor(type);
  if (type.dtype == DType::kBool) return Tensor({DType::kUint8, type.shape}, bytes).converted(DType::kBool);
  if (reinterpret_cast<uintptr_t>(bytes.get()) % size_of(type.dtype) == 0) return {type, bytes};
  Tensor copy(type);
  std::memcpy(copy.bytes().data(), bytes.get(), type.bytes());
  return copy;
}

template <class T>
Result<Tensor> from_list(const google::protobuf::RepeatedField<T>& list, const TensorType& type) {
  if (list.size() != type.elements()) return wrong_size(type, list.size(), "values");
  Tensor tensor(type);
  const DType stored = type.dtype == DType::kFloat16 ? DType::kUint16 : type.dtype;  // listed as its bits
  convert(list.data(), dtype_of<T>(), tensor.bytes().data(), stored, list.size());
  return tensor;
}

std::string external_entry(const TensorProto& proto, std::string_view key) {
  for (const onnx::StringStringEntryProto& entry : proto.external_data()) {
    if (entry.key() == key) return entry.value();
  }
  return "";
}

Result<int64_t> external_number(const TensorProto& proto, std::string_view key, int64_t fallback) {
  const std::string text = external_entry(proto, key);
  if (text.empty()) return fallback;
  const int64_t number = parse_number<int64_t>(text).value_or(-1);
  if (number < 0) return invalid("the external data has the {} '{}'", key, text);
  return number;
}

// A model must not make us read the user's other files. A link may lead to where the model's own file really
// is, since that is how download caches keep a model and its data.
Result<Path> external_path(const Model::Source& source, const std::string& location) {
  std::error_code ignored;
  const auto is_inside = [&](const Path& path, const Path& folder) {
    const Path relative = path.lexically_relative(std::filesystem::weakly_canonical(folder, ignored));
    return !relative.empty() && *relative.begin() != "..";
  };
  const Path model = std::filesystem::absolute(source.path, ignored);
  const Path relative = Path(location).lexically_normal();
  const Path path = model.parent_path() / relative;
  const Path real = std::filesystem::weakly_canonical(path, ignored);
  if (!relative.empty() && relative.is_relative() && *relative.begin() != ".." &&
      location.find('\0') == std::string::npos &&
      (is_inside(real, model.parent_path()) ||
       is_inside(real, std::filesystem::weakly_canonical(model, ignored).parent_path()))) {
    return path;
  }
  return invalid("the external data '{}' lies outside the model's folder", location)
      .hint("save the model with its data beside it");
}

void collect_locations(const onnx::GraphProto& graph, std::set<std::string>& locations) {
  for (const TensorProto& tensor : graph.initializer()) locations.insert(external_entry(tensor, "location"));
  for (const onnx::NodeProto& node : graph.node()) {
    for (const onnx::AttributeProto& attribute : node.attribute()) {
      if (attribute.has_t()) locations.insert(external_entry(attribute.t(), "location"));
      if (attribute.has_g()) collect_locations(attribute.g(), locations);
    }
  }
}

}  // namespace

std::string_view onnx_type_name(int64_t code) {
  for (const auto& [known, dtype] : kDTypes) {
    if (known == code) return name_of(dtype);
  }
  for (const auto& [known, name] : kOtherTypes) {
    if (known == code) return name;
  }
  return "";
}

Result<DType> dtype_from_onnx(int64_t code) {
  const std::string_view name = onnx_type_name(code);
  if (DType dtype{}; parse_name(name, dtype)) return dtype;
  if (!name.empty()) return unsupported("elements of type {} are not supported", name);
  return code <= 0 ? invalid("an element type is missing")
                   : unsupported("element type {} is not supported", code);
}

int32_t dtype_to_onnx(DType dtype) {
  return std::ranges::find_if(kDTypes, [&](const auto& row) { return row.second == dtype; })->first;
}

Result<Tensor> TensorReader::read(const TensorProto& proto) {
  const std::optional<DType> holder = four_bit_holder(proto.data_type());
  const DType dtype = holder                             ? *holder
                      : proto.data_type() == kFloat8Code ? DType::kUint8
                                                         : EW_TRY(dtype_from_onnx(proto.data_type()));
  const TensorType type{dtype, {proto.dims().begin(), proto.dims().end()}};
  EW_TRY(type.check());
  if (!holder) return read_as(proto, type);
  const TensorType pairs{DType::kUint8, {divide_up(type.elements(), 2)}};
  return unpack_four_bits(EW_TRY(read_as(proto, pairs).within("packed two to a byte")), type);
}

Result<Tensor> TensorReader::read_as(const TensorProto& proto, const TensorType& type) {
  if (proto.data_location() == TensorProto::EXTERNAL) return read_external(proto, type);
  if (const std::string& raw = proto.raw_data(); !raw.empty()) {
    if (std::ssize(raw) != type.bytes()) return wrong_size(type, std::ssize(raw), "bytes");
    return view_or_copy(type, {source_, reinterpret_cast<std::byte*>(const_cast<char*>(raw.data()))});
  }
  switch (type.dtype) {
    case DType::kFloat32: return from_list(proto.float_data(), type);
    case DType::kFloat64: return from_list(proto.double_data(), type);
    case DType::kInt64: return from_list(proto.int64_data(), type);
    case DType::kUint32:
    case DType::kUint64: return from_list(proto.uint64_data(), type);
    default: return from_list(proto.int32_data(), type);
  }
}

Result<Tensor> TensorReader::read_external(const TensorProto& proto, const TensorType& type) {
  const Path path = EW_TRY(external_path(*source_, external_entry(proto, "location")));
  if (!files_.contains(path)) {
    const Result<FileBytes> file = FileBytes::open(path);
    if (!file.ok()) return file.error().within("external data").hint("keep that file beside the model");
    files_[path] = *file;
  }
  const FileBytes& file = files_[path];
  const int64_t offset = EW_TRY(external_number(proto, "offset", 0));
  const int64_t length = EW_TRY(external_number(proto, "length", type.bytes()));
  if (length != type.bytes()) return wrong_size(type, length, "bytes");
  if (saturating_add(offset, length) > std::ssize(file.bytes())) {
    return invalid("the external data {} is cut short", path.string())
        .hint("copy or download that file again");
  }
  return view_or_copy(type, file.share(offset));
}

std::vector<Path> external_files(const Model::Source& source) {
  std::set<std::string> locations;
  collect_locations(source.proto.graph(), locations);
  std::vector<Path> paths;
  for (const std::string& location : locations) {
    if (const Result<Path> path = external_path(source, location); path.ok()) paths.push_back(*path);
  }
  return paths;
}

}  // namespace edgewise::formats
