#include "compiler/formats/npy.h"

#include <algorithm>
#include <charconv>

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

// Reads the Python dictionary that describes the array: {'descr': '<f4', 'fortran_order': False, 'shape':
// (2,)}
class NpyHeaderParser {
 public:
  explicit NpyHeaderParser(std::string_view text) : rest_(text) {}

  Result<NpyHeader> parse() {
    std::vector<std::string_view> keys;
    EW_TRY(expect("{"));
    while (!accept("}")) {
      const std::string_view key = EW_TRY(quoted());
      if (std::find(keys.begin(), keys.end(), key) != keys.end()) return damaged();
      keys.push_back(key);
      EW_TRY(expect(":"));
      EW_TRY(parse_value(key));
      if (!accept(",") && !rest_.starts_with("}")) return damaged();
    }
    if (keys.size() != 3) return damaged();
    EW_TRY(header_.type.check());
    return header_;
  }

 private:
  static Error damaged() {
    return invalid("the .npy header is damaged").hint("save it again with numpy.save");
  }

  void skip_spaces() { rest_.remove_prefix(std::min(rest_.find_first_not_of(" \t\r\n"), rest_.size())); }

  bool accept(std::string_view token) {
    skip_spaces();
    if (!rest_.starts_with(token)) return false;
    rest_.remove_prefix(token.size());
    return true;
  }

  Result<void> expect(std::string_view token) { return accept(token) ? Result<void>() : damaged(); }

  Result<std::string_view> quoted() {
    const size_t end = accept("'")    ? rest_.find('\'')
                       : accept("\"") ? rest_.find('"')
                                      : std::string_view::npos;
    if (end == std::string_view::npos) return damaged();
    const std::string_view text = rest_.substr(0, end);
    rest_.remove_prefix(end + 1);
    return text;
  }

  Result<void> parse_value(std::string_view key) {
    if (key == "descr") return parse_dtype();
    if (key == "shape") return parse_shape();
    if (key != "fortran_order") return damaged();
    header_.column_major = accept("True");
    return header_.column_major ? Result<void>() : expect("False");
  }

  Result<void> parse_dtype() {
    constexpr std::string_view kRemedy = "save a plain array of floats, integers or booleans";
    if (accept("[")) return invalid("it holds records").hint("{}", kRemedy);
    const std::string_view descr = EW_TRY(quoted());
    header_.big_endian = descr.starts_with('>');
    const std::string_view code = descr.substr(descr.find_first_of("<>|=") == 0 ? 1 : 0);
    for (size_t i = 0; i < names_of(DType{}).size(); ++i) {
      header_.type.dtype = static_cast<DType>(i);
      if (code == npy_type_code(header_.type.dtype)) return {};
    }
    return invalid("it holds elements of type '{}'", descr.substr(0, 16)).hint("{}", kRemedy);
  }

  Result<void> parse_shape() {
    EW_TRY(expect("("));
    while (!accept(")")) {
      int64_t dim = 0;
      const auto parsed = std::from_chars(rest_.data(), rest_.data() + rest_.size(), dim);
      if (parsed.ec != std::errc()) return damaged();
      rest_.remove_prefix(parsed.ptr - rest_.data());
      header_.type.shape.push_back(dim);
      if (header_.type.rank() > kMaxRank) return invalid("it has more than {} axes", kMaxRank);
      accept("L");  // Python 2 wrote long integers so
      if (!accept(",") && !rest_.starts_with(")")) return damaged();
    }
    return {};
  }

  std::string_view rest_;
  NpyHeader header_;
};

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
  const NpyHeader header = EW_TRY(NpyHeaderParser(EW_TRY(take_npy_header(file))).parse());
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
  std::copy(bytes.begin(), bytes.end(), copy.bytes().begin());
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

std::string serialize_npy(const Tensor& tensor) {
  std::string header = fmt::format("{{'descr': '{}{}', 'fortran_order': False, 'shape': ({}{}), }}",
                                   size_of(tensor.dtype()) == 1 ? '|' : '<', npy_type_code(tensor.dtype()),
                                   fmt::join(tensor.shape(), ", "), tensor.shape().size() == 1 ? "," : "");
  constexpr int64_t kPreambleBytes = 10;
  header.resize(round_up(kPreambleBytes + std::ssize(header) + 1, 64) - kPreambleBytes, ' ');
  header.back() = '\n';
  std::string file(kNpyMagic);
  file += {1, 0, static_cast<char>(header.size() % 256), static_cast<char>(header.size() / 256)};
  return std::move(file.append(header).append(text_of(tensor.bytes())));
}

}  // namespace edgewise
