#include "cli/values.h"

#include <algorithm>

namespace edgewise::cli {
namespace {

template <class Number>
Tensor scalar_or_list(const std::vector<Number>& numbers) {
  return numbers.size() == 1 ? Tensor::scalar(numbers[0]) : Tensor::list(numbers);
}

}  // namespace

Result<Shape> parse_shape(std::string_view text) {
  const auto shape = parse_numbers<int64_t>(text, text.find(',') == std::string_view::npos ? 'x' : ',');
  if (!shape) return invalid("'{}' is not a shape", text).hint("write it as 1x3x224x224");
  const Result<void> checked = TensorType{DType::kFloat32, *shape}.check();
  if (!checked.ok()) return invalid("{}", checked.error().message());
  return *shape;
}

Result<Tensor> parse_constant(std::string_view text) {
  if (const auto integers = parse_numbers<int64_t>(text, ',')) return scalar_or_list(*integers);
  if (const auto reals = parse_numbers<double>(text, ',')) return scalar_or_list(*reals);
  return invalid("'{}' is not a value", text).hint("give a number, numbers with commas, or a .npy file");
}

Assignment Assignment::parse(std::string_view text, const std::vector<std::string>& names) {
  for (size_t end = text.size(); end-- > 0;) {
    if (text[end] != '=' || std::find(names.begin(), names.end(), text.substr(0, end)) == names.end())
      continue;
    return {std::string(text.substr(0, end)), std::string(text.substr(end + 1))};
  }
  return {std::nullopt, std::string(text)};
}

}  // namespace edgewise::cli
