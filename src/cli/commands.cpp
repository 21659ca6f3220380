#include "cli/command.h"

namespace edgewise::cli {
namespace {

constexpr Command kCommands[] = {
    {"sweep", "Make variants, measure each, and say which to ship",
     "edgewise sweep model.onnx --data val/ --calib train/ --preprocess imagenet --max-drop 0.5 -o out",
     sweep_command, /*loads_host=*/false, on_sweep_usage_error},
    {"init", "Write a commented project file for a model",
     "edgewise init model.onnx --data val/ --preprocess imagenet", init_command},
    {"report", "Make a sweep's reports from its results.json",
     "edgewise report out/results.json -o report.md -o junit.xml", report_command},
    {"compare", "Show what changed between two sweeps; exit 1 on a regression",
     "edgewise compare main/results.json out/results.json", compare_command},
    {"inspect", "Show what is in a model, and whether it fits a target",
     "edgewise inspect a.onnx b.onnx --target kl720 -o report.xlsx", inspect_command},
    {"quantize", "Write one variant of a model as standard (QDQ) ONNX",
     "edgewise quantize model.onnx --recipe int8 --calib train/ --preprocess imagenet -o int8.onnx",
     quantize_command, /*loads_host=*/true},
    {"compile", "Turn a model into a plan for the runtime, or into a vendor's artifact",
     "edgewise compile model.onnx --shape input=1x3x224x224 -o model.ewp", compile_command},
    {"run", "Run a model once, on .npy files",
     "edgewise run model.onnx --input image=cat.npy --output-dir out", run_command},
    {"validate", "Compare a model's outputs and layers with a reference",
     "edgewise validate int8.onnx --against model.onnx --data val/ --preprocess imagenet --layers",
     validate_command, /*loads_host=*/true},
    {"eval", "Measure a classifier's or a detector's accuracy",
     "edgewise eval model.onnx --data val/ --labels val.txt --preprocess imagenet", eval_command,
     /*loads_host=*/true},
    {"bench", "Measure latency, load time and memory", "edgewise bench model.onnx --threads 1 --profile",
     bench_command},
    {"package", "Make a library and headers of models, or of a sweep's winners, to embed",
     "edgewise package out/ --arch aarch64,x86_64 -o my_app.tar.gz", package_command},
    {"devices", "Describe the devices that can be reached, or clean one",
     "edgewise devices --device ssh://pi@board", devices_command},
    {"doctor", "Say what each device and back end lacks, and how to get it",
     "edgewise doctor --device ssh://pi@board", doctor_command},
    {"cache", "Show what this machine's cache holds, or clear it", "edgewise cache --clear", cache_command},
    {"operators", "List the ONNX operators and Caffe layers that can run", "edgewise operators --json",
     operators_command},
    {"completion", "Print a shell's completion script",
     "edgewise completion bash > ~/.local/share/bash-completion/completions/edgewise", completion_command},
    {"manual", "Print the manual page", "edgewise manual | man -l -", manual_command},
};

}  // namespace

std::span<const Command> commands() { return kCommands; }

Action declare_command(const Command& command, OptionTable& options, bool& json) {
  options.toggle("json", "Print one JSON document in place of text", json);
  return command.declare(options);
}

std::vector<Option> options_of(const Command& command) {
  OptionTable table;
  bool json = false;
  declare_command(command, table, json);
  return table.all();
}

}  // namespace edgewise::cli
