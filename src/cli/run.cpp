#include <algorithm>
#include <map>

#include "base/text.h"
#include "cli/console.h"
#include "cli/model_flags.h"
#include "cli/output.h"
#include "cli/target_flags.h"
#include "formats/npy.h"
#include "measure/infer.h"

namespace edgewise::cli {
namespace {

using InputFiles = std::map<std::string, Path>;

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

// A model that no input could make run is the first thing to report. One that only waits for an input that
// decides a shape is not such a model.
Result<InputFiles> unless_unsupported(Result<InputFiles> files, const OpenedModel& opened) {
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

class RunCommand : public Command {
 public:
  Help help() const override {
    return {"run", "Run a model once, on .npy files",
            "edgewise run model.onnx --input image=cat.npy --output-dir out"};
  }

  void declare(Flags& flags) override {
    model_.declare_path(flags);
    flags.several({"--input", "[NAME=]FILE.npy ...", "Unnamed ones go in the model's order"}, inputs_);
    flags.text({"-o,--output-dir", "DIR", "For output_0.npy, output_1.npy, ...", true}, folder_);
    model_.declare_options(flags);
    model_.declare_rewrites(flags);
    target_.declare(flags, TargetFlags::Takes::kOneDevice);
  }

  Result<Outcome> run(Console& console) override {
    const Backend& backend = *EW_TRY(target_.backend());
    OpenedModel opened = EW_TRY(model_.open(backend));
    const InputFiles files = EW_TRY(unless_unsupported(read_inputs(inputs_, opened), opened));
    const Artifact artifact = EW_TRY(opened.build(backend));
    const std::vector<Tensor> inputs =
        EW_TRY(tensors_for(artifact.inputs, files, opened.options.import.given));

    const Target target = EW_TRY(target_.open(console.notice())).front();
    RunResults results{{opened.path, target, artifact.notes}};
    for (const Port& output : artifact.outputs) {
      const Path file = Path(folder_) / fmt::format("output_{}.npy", results.outputs.size());
      EW_TRY(check_output(file, opened.files));
      results.outputs.push_back({output, file});
    }
    const std::vector<Tensor> outputs =
        EW_TRY(infer(target, artifact, inputs).within("{}", opened.path.string()));
    for (size_t i = 0; i < outputs.size(); ++i)
      EW_TRY(write_file(results.outputs[i].file, serialize_npy(outputs[i])));
    return console.print(results);
  }

 private:
  ModelFlags model_{ModelFlags::Takes::kOnnxOrArtifact};
  TargetFlags target_;
  std::vector<std::string> inputs_;
  std::string folder_;
};

}  // namespace

std::unique_ptr<Command> run_command() { return std::make_unique<RunCommand>(); }

}  // namespace edgewise::cli
