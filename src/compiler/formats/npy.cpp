#include "compiler/formats/npy.h"

#include <algorithm>
#include <cctype>

#include "base/text.h"

namespace edgewise {
namespace {

constexpr std::string_view kNpyMagic = "\x93NUMPY";

// "f4": NumPy's name for a type, less the byte order.
std::string npy_type_code(DType dtype) {
  const char kind = is_float(dtype) ? 'f' : is_signed_integer(dtype) ? 'i' : is_integer(dtype) ? 'u' : 'b';
  return fmt::format("{}{}", kind, size_of(dtype));
}

struct NpyHeader {
  TensorType type;
  bool big_endian = false, column_major = false;
};

// The text between `before` and the next `after`.
std::optional<std::string_view> text_between(std::string_view text, std::string_view before, char after) {
  const size_t start = text.find(before);
  if (start == std::string_view::npos) return std::nullopt;
  text.remove_prefix(start + before.size());
  const size_t end = text.find(after);
  return end == std::string_view::npos ? std::nullopt : std::optional(text.substr(0, end));
}

Result<DType> npy_dtype(std::string_view descr) {
  const std::string_view code = descr.substr(descr.find_first_of("<>|=") == 0 ? 1 : 0);
  for (size_t i = 0; i < names_of(DType{}).size(); ++i) {
    if (code == npy_type_code(static_cast<DType>(i))) return static_cast<DType>(i);
  }
  return invalid("the array holds elements of type '{}'", descr.substr(0, 16))
      .hint("save a plain array of floats, integers or booleans");
}

// Reads a Python dictionary such as {'descr': '<f4', 'fortran_order': False, 'shape': (2,)}
Result<NpyHeader> parse_npy_header(std::string_view header) {
  const auto damaged = [] {
    return invalid("the .npy header is damaged").hint("save it again with numpy.save");
  };
  std::string text(header);
  std::erase_if(text, [](unsigned char c) { return std::isspace(c); });
  std::ranges::replace(text, '"', '\'');
  const auto has = [&](std::string_view part) { return text.find(part) != std::string::npos; };
  if (has("'descr':[")) return invalid("the array holds records").hint("save a plain array");
  const auto descr = text_between(text, "'descr':'", '\''), shape = text_between(text, "'shape':(", ')');
  const bool column_major = has("'fortran_order':True");
  if (!descr || !shape || !(column_major || has("'fortran_order':False")) ||
      std::ranges::count(text, ':') != 3)
    return damaged();
  if (std::ranges::count(*shape, ',') > kMaxRank) return invalid("the array has more than {} axes", kMaxRank);

  TensorType type{EW_TRY(npy_dtype(*descr))};
  std::vector<std::string_view> sizes = split(*shape, ',');
  if (sizes.back().empty()) sizes.pop_back();
  for (std::string_view digits : sizes) {
    if (digits.ends_with('L')) digits.remove_suffix(1);  // a long integer of Python 2
    const std::optional<int64_t> size = parse_number<int64_t>(digits);
    if (!size) return damaged();
    type.shape.push_back(*size);
  }
  EW_TRY(type.check());
  return NpyHeader{type, descr->starts_with('>'), column_major};
}

Error npy_cut_short() { return invalid("the .npy file is truncated").hint("copy or save it again"); }

// Removes everything up to the elements from `file`, and returns the header's text.
Result<std::string_view> take_npy_header(std::string_view& file) {
  if (file.empty()) return invalid("the file is empty").hint("save an array with numpy.save");
  if (file.starts_with("PK\3\4")) {
    return invalid("this is a zip archive such as .npz, not a .npy file")
        .hint("save one array with numpy.save");
  }
  if (!file.starts_with(kNpyMagic)) return invalid("not a .npy file").hint("save the array with numpy.save");
  constexpr size_t kLengthOffset = 8;
  if (file.size() < kLengthOffset + 4) return npy_cut_short();
  const int version = static_cast<uint8_t>(file[kNpyMagic.size()]);
  if (version < 1 || version > 3) return invalid("version {} of the .npy format is unknown", version);
  const size_t length_bytes = version == 1 ? 2 : 4;
  uint32_t length = 0;
  std::memcpy(&length, &file[kLengthOffset], length_bytes);
  file.remove_prefix(kLengthOffset + length_bytes);
  if (length > file.size()) return npy_cut_short();
  const std::string_view header = file.substr(0, length);
  file.remove_prefix(length);
  return header;
}

void copy_from_column_major(const char* from, Tensor& tensor) {
  const Shape& shape = tensor.shape();
  const Shape strides = strides_of(shape);
  const int64_t size = size_of(tensor.dtype());
  std::byte* const to = tensor.bytes().data();
  for (int64_t source = 0, count = tensor.elements(); source < count; ++source) {
    int64_t target = 0, rest = source;
    for (size_t axis = 0; axis < shape.size(); rest /= shape[axis++])
      target += rest % shape[axis] * strides[axis];
    std::memcpy(to + target * size, from + source * size, size);
  }
}

// Leaves just the elements in `file`.
Result<NpyHeader> read_npy_header(std::string_view& file) {
  const NpyHeader header = EW_TRY(parse_npy_header(EW_TRY(take_npy_header(file))));
  if (std::ssize(file) < header.type.bytes()) return npy_cut_short();
  if (std::ssize(file) > header.type.bytes()) {
    return invalid("{} bytes follow the array", std::ssize(file) - header.type.bytes())
        .hint("save one array to a file");
  }
  return header;
}

}  // namespace

bool is_npy(std::span<const std::byte> bytes) { return text_of(bytes).starts_with(kNpyMagic); }

Result<NpyArray> NpyArray::in(const FileBytes& file, std::span<const std::byte> bytes) {
  std::string_view elements = text_of(bytes);
  const NpyHeader header = EW_TRY(read_npy_header(elements));
  if (!header.big_endian && !header.column_major && header.type.dtype != DType::kBool)
    return NpyArray{header.type, file, bytes_of(elements)};
  const FileBytes copy = FileBytes::copy_of(EW_TRY(parse_npy(bytes)).bytes());
  return NpyArray{header.type, copy, copy.bytes()};
}

Tensor NpyArray::part(int64_t first, int64_t count) const {
  Tensor copy({type.dtype, {count}});
  const std::span<const std::byte> bytes = elements.subspan(first * size_of(type.dtype), copy.bytes().size());
  std::ranges::copy(bytes, copy.bytes().begin());
  file.evict_behind(bytes);
  return copy;
}

Result<Tensor> parse_npy(std::span<const std::byte> bytes) {
  std::string_view file = text_of(bytes);
  const NpyHeader header = EW_TRY(read_npy_header(file));
  Tensor tensor(header.type);
  const std::span<std::byte> elements = tensor.bytes();
  if (header.column_major) {
    copy_from_column_major(file.data(), tensor);
  } else {
    std::copy_n(bytes_of(file).begin(), elements.size(), elements.begin());
  }
  if (header.big_endian) {
    const int64_t size = size_of(tensor.dtype());
    for (auto at = elements.begin(); at != elements.end(); at += size) std::reverse(at, at + size);
  }
  if (tensor.dtype() == DType::kBool) {
    for (uint8_t& value : tensor.values<uint8_t>()) value = value != 0;
  }
  return tensor;
}

Result<Tensor> read_npy(const Path& path) {
  const FileBytes file = EW_TRY(FileBytes::open(path));
  return parse_npy(file.bytes()).within("{}", path.string());
}

std::string npy_header(const Tensor& tensor) {
  std::string header = fmt::format("{{'descr': '{}{}', 'fortran_order': False, 'shape': ({}{}), }}",
                                   size_of(tensor.dtype()) == 1 ? '|' : '<', npy_type_code(tensor.dtype()),
                                   fmt::join(tensor.shape(), ", "), tensor.shape().size() == 1 ? "," : "");
  constexpr int64_t kPreambleBytes = 10;
  header.resize(round_up(kPreambleBytes + std::ssize(header) + 1, 64) - kPreambleBytes, ' ');
  header.back() = '\n';
  std::string file(kNpyMagic);
  file += {1, 0, static_cast<char>(header.size() % 256), static_cast<char>(header.size() / 256)};
  return file + header;
}

}  // namespace edgewise
