#include "cli/input_files.h"

#include "base/text.h"
#include "compiler/formats/npy.h"

namespace edgewise::cli {
namespace {

// Files without a name go, in the model's order, to the inputs that are neither named nor pinned.
Result<InputFiles> match_input_files(const std::vector<std::string>& arguments, const OpenedModel& opened) {
  const std::vector<std::string> names = opened.input_names();
  const auto& pinned = opened.options.import.constants;
  InputFiles files;
  std::vector<Path> unnamed;
  for (const std::string& argument : arguments) {
    const Assignment input = Assignment::parse(argument, names);
    std::error_code unknown;
    if (input.name) {
      if (pinned.contains(*input.name) || !files.emplace(*input.name, input.value).second) {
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
    if (next != unnamed.end() && !files.contains(name) && !pinned.contains(name)) files[name] = *next++;
  }
  if (next == unnamed.end()) return files;
  return invalid("no input is left for {}", next->string())
      .hint("the model's inputs are: {}", names.empty() ? "none" : join(names));
}

Result<InputFiles> read_inputs(const std::vector<std::string>& arguments, OpenedModel& opened) {
  InputFiles files = EW_TRY(match_input_files(arguments, opened).within("--input"));
  for (const auto& [name, file] : files) {
    opened.options.import.given.emplace(name, EW_TRY(read_npy(file)));
    opened.files.push_back(file);
  }
  return files;
}

}  // namespace

// A model that no input could make run is the first thing to report. One that only waits for an input that
// decides a shape is not such a model.
Result<InputFiles> read_input_files(const std::vector<std::string>& arguments, OpenedModel& opened) {
  Result<InputFiles> files = read_inputs(arguments, opened);
  if (!files.ok() && opened.model) EW_TRY(opened.model->check_supported(opened.options.import));
  return files;
}

Result<std::vector<Tensor>> tensors_for(const std::vector<Port>& ports, const InputFiles& files,
                                        const std::map<std::string, Tensor>& given) {
  std::vector<Tensor> tensors;
  for (const Port& port : ports) {
    const auto found = given.find(port.name);
    if (found == given.end()) {
      return invalid("input '{}' ({}) is missing", port.name, port.type)
          .hint("add --input {}=FILE.npy", port.name);
    }
    if (found->second.type() != port.type) {
      return invalid("{}: holds {}, but input '{}' takes {}", files.at(port.name).string(),
                     found->second.type(), port.name, port.type)
          .hint("save the array with that type and shape");
    }
    tensors.push_back(found->second);
  }
  return tensors;
}

}  // namespace edgewise::cli
