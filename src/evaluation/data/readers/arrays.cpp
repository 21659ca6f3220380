#include "evaluation/data/readers/arrays.h"

#include <algorithm>

#include "base/text.h"
#include "evaluation/data/sampling.h"

namespace edgewise {
namespace {

// The array holds samples along its first axis, or is a single sample.
Result<int64_t> count_rows(const TensorType& array, const Port& input) {
  const int64_t rows = array.elements() / std::max<int64_t>(input.type.elements(), 1);
  Shape expected = input.type.shape;
  expected.insert(expected.begin(), rows);
  if (rows > 0 && without_ones(array.shape) == without_ones(expected)) return rows;
  return invalid("an array of {} is not rows of {}, which input '{}' takes", format_shape(array.shape),
                 format_shape(input.type.shape), input.name)
      .hint(
          "save a row for each sample, with the axes in the model's order; --shape sets a dynamic dimension");
}

Result<void> check_conversion(DType from, const Port& input) {
  const DType to = input.type.dtype;
  if (is_float(from) ? is_float(to) : !is_float(to) || from != DType::kUint8) return {};
  return invalid("it holds {}, and input '{}' takes {}", from, input.name, to)
      .hint("{}", is_float(from) ? "save it with that type" : "if these are pixels, give --preprocess");
}

Result<ArrayRows> rows_of_images(const NpyArray& array) {
  Shape shape = array.type.shape;
  const auto is_channels = [](int64_t size) { return size == 1 || size == 3; };
  if (shape.size() == 2 || (shape.size() == 3 && is_channels(shape[2]))) shape.insert(shape.begin(), 1);
  if (shape.size() == 3) shape.push_back(1);
  if (shape.size() != 4 || product(shape) == 0 || !(is_channels(shape[3]) || is_channels(shape[1]))) {
    return invalid("an array of {} is not images", format_shape(array.type.shape))
        .hint("save them as NxHxW, NxHxWxC or NxCxHxW, with 1 or 3 channels");
  }
  if (is_channels(shape[3])) return ArrayRows{{array}, shape[0], {{shape[1], shape[2], shape[3]}}};
  return ArrayRows{{array}, shape[0], {{shape[2], shape[3], shape[1], true}}};
}

}  // namespace

Result<std::vector<NpyArray>> arrays_for(const std::vector<Port>& ports, std::span<const NamedArray> arrays) {
  const auto named = [&](const Port& port) {
    return std::ranges::find(arrays, port.name, &NamedArray::name);
  };
  const auto is_named = [&](const Port& port) { return named(port) != arrays.end(); };
  const bool by_name = std::ranges::all_of(ports, is_named);
  // numpy.savez calls them arr_0, arr_1 and so on. Other names might be in any order.
  const bool by_order = arrays.size() == ports.size() &&
                        (ports.size() == 1 || std::ranges::all_of(arrays, [](const NamedArray& a) {
                           return a.name.starts_with("arr_");
                         }));
  if (!by_name && !by_order) {
    return invalid("it is not clear which of its arrays ({}) are for {}",
                   join(arrays, [](const NamedArray& a) { return a.name; }),
                   join(ports, [](const Port& port) { return "'" + port.name + "'"; }))
        .hint("save an .npz file with those names, or pick one array as FILE.npz:NAME");
  }
  std::vector<NpyArray> chosen;
  for (const Port& port : ports) {
    const Result<NpyArray>& array = (by_name ? *named(port) : arrays[chosen.size()]).array;
    if (!array.ok()) return array.error();
    chosen.push_back(*array);
  }
  return chosen;
}

Result<ArrayRows> ArrayRows::of(std::span<const NamedArray> arrays, const DataSource& source) {
  if (source.inputs.empty()) return invalid("the model has no inputs");
  ArrayRows rows{.arrays = EW_TRY(arrays_for(source.inputs, arrays)), .inputs = source.inputs};
  if (source.has_preprocessing && rows.arrays.size() == 1 && rows.arrays[0].type.dtype == DType::kUint8)
    return rows_of_images(rows.arrays[0]);
  for (size_t i = 0; i < rows.arrays.size(); ++i) {
    EW_TRY(check_conversion(rows.arrays[i].type.dtype, source.inputs[i]));
    const int64_t count = EW_TRY(count_rows(rows.arrays[i].type, source.inputs[i]));
    if (i > 0 && count != rows.size)
      return invalid("it has {} rows for '{}' and {} for '{}'", rows.size, source.inputs[0].name, count,
                     source.inputs[i].name);
    rows.size = count;
  }
  return rows;
}

ArrayRows ArrayRows::of_bytes(const FileBytes& file, int64_t size, std::optional<ImageShape> image_shape) {
  return {{{{DType::kUint8, {std::ssize(file.bytes())}}, file, file.bytes()}}, size, image_shape};
}

Result<Sample> ArrayRows::load(int64_t row) const {
  if (inputs.empty()) {
    const size_t length = arrays[0].elements.size() / size;
    const std::span<const std::byte> stored = arrays[0].elements.subspan(row * length, length);
    arrays[0].file.evict_behind(stored);
    if (!image_shape) return Sample(Bytes(stored.begin(), stored.end()));
    Image image = EW_TRY(Image::blank(image_shape->height, image_shape->width, image_shape->channels));
    image.assign(stored.last(image.pixels.size()), image_shape->is_planar);
    return Sample(std::move(image));
  }

  Bytes elements;
  for (size_t i = 0; i < arrays.size(); ++i) {
    const int64_t length = arrays[i].type.elements() / size;
    const Tensor stored = arrays[i].part(row * length, length),
                 converted = stored.converted(inputs[i].type.dtype);
    if (!is_float(converted.dtype()) && converted.to_vector<int64_t>() != stored.to_vector<int64_t>())
      return invalid("it holds a number that does not fit input '{}' ({})", inputs[i].name,
                     converted.dtype());
    elements.insert(elements.end(), converted.bytes().begin(), converted.bytes().end());
  }
  return Sample(std::move(elements));
}

Dataset ArrayRows::dataset(const DataSource& source, std::string_view noun) const {
  const auto name = [path = source.path, noun](int64_t row) {
    return fmt::format("{}, {} {}", path.string(), noun, row);
  };
  const auto load_row = [rows = *this, name](int64_t row) { return rows.load(row).within("{}", name(row)); };
  const auto hash = [rows = *this](int64_t row) {
    const Result<Sample> sample = rows.load(row);
    return sample.ok() ? content_hash(*sample) : 0;
  };
  std::vector<Path> files = {ArrayPath::of(source.path).file, ArrayPath::of(source.labels).file};
  return {size, image_shape.has_value(), name, load_row, hash, [files = std::move(files)] { return files; }};
}

}  // namespace edgewise
