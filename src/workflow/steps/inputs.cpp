#include "workflow/steps/inputs.h"

#include "compiler/formats/npy.h"

namespace edgewise {
namespace {

// NAME=VALUE, or a value alone.
struct Assignment {
  std::optional<std::string> name;
  std::string value;
};

// Names and paths may both hold '=', so the text is split only after one of `names`.
Assignment parse_assignment(std::string_view text, const std::vector<std::string>& names) {
  for (size_t end = text.size(); end-- > 0;) {
    if (text[end] != '=' || std::find(names.begin(), names.end(), text.substr(0, end)) == names.end())
      continue;
    return {std::string(text.substr(0, end)), std::string(text.substr(end + 1))};
  }
  return {std::nullopt, std::string(text)};
}

Error unknown_input(std::string_view assignment, const std::vector<std::string>& names) {
  return invalid("the model has no input '{}'", assignment.substr(0, assignment.find('=')))
      .hint("its inputs are: {}", names.empty() ? "none" : join(names));
}

template <class Number>
Tensor scalar_or_list(const std::vector<Number>& numbers) {
  return numbers.size() == 1 ? Tensor::scalar(numbers[0]) : Tensor::list(numbers);
}

// "1x3x224x224", or with commas.
Result<Shape> parse_shape(std::string_view text) {
  const auto shape = parse_numbers<int64_t>(text, text.find(',') == std::string_view::npos ? 'x' : ',');
  if (!shape) return invalid("'{}' is not a shape", text).hint("write it as 1x3x224x224");
  const Result<void> checked = TensorType{DType::kFloat32, *shape}.check();
  if (!checked.ok()) return invalid("{}", checked.error().message());
  return *shape;
}

// A number gives a scalar, and a comma list a vector: int64 if all are whole, and otherwise float64.
Result<Tensor> parse_constant(std::string_view text) {
  if (const auto integers = parse_numbers<int64_t>(text, ',')) return scalar_or_list(*integers);
  if (const auto reals = parse_numbers<double>(text, ',')) return scalar_or_list(*reals);
  return invalid("'{}' is not a value", text).hint("give a number, numbers with commas, or a .npy file");
}

// The name may be left out where the model has one input.
Result<Assignment> assign_to_input(const std::string& text, const std::vector<std::string>& names) {
  Assignment assignment = parse_assignment(text, names);
  if (assignment.name) return assignment;
  if (text.find('=') != std::string::npos) return unknown_input(text, names);
  if (names.size() != 1)
    return invalid("'{}' names no input", text).hint("start it with NAME=, from: {}", join(names));
  return Assignment{names[0], text};
}

Result<void> add_shape(const std::string& text, const Model& model, ImportOptions& options) {
  const Assignment shape = EW_TRY(assign_to_input(text, model.input_names()));
  if (options.shapes.emplace(*shape.name, EW_TRY(parse_shape(shape.value))).second) return {};
  return invalid("input '{}' is given twice", *shape.name);
}

Result<void> add_constant(const std::string& text, const Model& model, ImportOptions& options,
                          std::vector<Path>& read) {
  const Assignment constant = EW_TRY(assign_to_input(text, model.input_names()));
  const bool is_file = constant.value.ends_with(".npy");
  if (is_file) read.emplace_back(constant.value);
  const Tensor value = EW_TRY(is_file ? read_npy(constant.value) : parse_constant(constant.value));
  if (options.constants.emplace(*constant.name, value).second) return {};
  return invalid("input '{}' is given twice", *constant.name);
}

}  // namespace

Result<ImportOptions> import_options(const ModelConfig& config, const Model& model,
                                     std::vector<Path>& files) {
  ImportOptions options{.outputs = config.outputs};
  for (const std::string& text : config.shapes)
    EW_TRY(add_shape(text, model, options).within("--shape").about("shape"));
  for (const std::string& text : config.constants)
    EW_TRY(add_constant(text, model, options, files).within("--const").about("const"));
  return options;
}

Result<std::map<std::string, Path>> match_input_files(const std::vector<std::string>& arguments,
                                                      const std::vector<std::string>& names,
                                                      const ImportOptions& options) {
  std::map<std::string, Path> files;
  std::vector<Path> unnamed;
  for (const std::string& argument : arguments) {
    const Assignment input = parse_assignment(argument, names);
    std::error_code unknown;
    if (input.name) {
      if (options.constants.contains(*input.name) || !files.emplace(*input.name, input.value).second) {
        return invalid("input '{}' is given twice", *input.name);
      }
    } else if (argument.find('=') != std::string::npos && !std::filesystem::exists(argument, unknown)) {
      return unknown_input(argument, names);
    } else {
      unnamed.emplace_back(argument);
    }
  }
  auto next = unnamed.begin();
  for (const std::string& name : names) {
    if (next != unnamed.end() && !files.contains(name) && !options.constants.contains(name))
      files[name] = *next++;
  }
  if (next == unnamed.end()) return files;
  return invalid("no input is left for {}", next->string())
      .hint("the model's inputs are: {}", names.empty() ? "none" : join(names));
}

}  // namespace edgewise
