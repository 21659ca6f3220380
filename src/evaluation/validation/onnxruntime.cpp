#include <cstdlib>

#include "base/environment.h"
#include "compiler/formats/npy.h"
#include "evaluation/validation/reference.h"
#include "host/process.h"
#include "runner/channel.h"
#include "runner/worker.h"

namespace edgewise {
namespace {

// Its arguments are the model, a folder, and the names of the inputs and of the outputs. It gives its
// version, and then answers each line that it reads with one of its own, once the folder's outputs are those
// of its inputs.
constexpr std::string_view kOracleScript = R"(
import os, sys
sys.path = [entry for entry in sys.path if entry]  # a file in the working folder is no library
sys.excepthook = lambda kind, error, trace: print(error, file=sys.stderr)
replies = os.fdopen(os.dup(1), "w", buffering=1)
os.dup2(2, 1)
import numpy, onnxruntime

model, folder, count, *names = sys.argv[1:]
options = onnxruntime.SessionOptions()
options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
options.log_severity_level = 4
session = onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])

def paired(kind, ours, theirs):
    by_name = {port.name: port for port in theirs}
    if all(name in by_name for name in ours):
        return [by_name[name] for name in ours]
    if len(ours) != len(theirs) or any(name in by_name for name in ours):
        sys.exit(f"the model's {kind}s {ours} do not pair with the reference's {list(by_name)}")
    return theirs

def load(index, port):
    kind = port.type[len("tensor("):-1]
    array = numpy.load(f"{folder}/input_{index}.npy").astype("float32" if kind == "float" else kind)
    is_one_for_all = array.size == 1 and all(isinstance(size, int) for size in port.shape)
    return numpy.full(port.shape, array.item(), array.dtype) if is_one_for_all else array

inputs = paired("input", names[:int(count)], session.get_inputs())
outputs = [port.name for port in paired("output", names[int(count):], session.get_outputs())]
print(onnxruntime.__version__, file=replies)
for _ in sys.stdin:
    feeds = {port.name: load(index, port) for index, port in enumerate(inputs)}
    for index, array in enumerate(session.run(outputs, feeds)):
        numpy.save(f"{folder}/output_{index}.npy", array)
    print("done", file=replies)
)";

class PythonOracle {
 public:
  PythonOracle() = default;
  PythonOracle(const PythonOracle&) = delete;
  PythonOracle& operator=(const PythonOracle&) = delete;
  ~PythonOracle() {
    process_.reset();
    std::error_code ignored;
    if (!folder_.empty()) std::filesystem::remove_all(folder_, ignored);
  }

  // Returns ONNX Runtime's version.
  Result<std::string> start(const Path& model, const Artifact& checked,
                            const std::map<std::string, Tensor>& pinned) {
    const char *temporary = environment_value("TMPDIR"), *python = environment_value("EDGEWISE_PYTHON");
    std::string folder = Path(temporary ? temporary : "/tmp") / "edgewise-XXXXXX";
    if (!mkdtemp(folder.data()))
      return device_failure("{}: {}", folder, std::strerror(errno)).hint("set TMPDIR");
    folder_ = folder;
    outputs_ = checked.outputs.size();

    Launch launch{{python ? python : "python3", "-c", std::string(kOracleScript), model, folder,
                   std::to_string(checked.inputs.size() + pinned.size())}};
    launch.variables = {"ORT_DISABLE_TELEMETRY=1"};
    for (const Port& input : checked.inputs) launch.words.push_back(input.name);
    size_t index = checked.inputs.size();
    for (const auto& [name, value] : pinned) {
      launch.words.push_back(name);
      EW_TRY(write_input(index++, value));
    }
    for (const Port& output : checked.outputs) launch.words.push_back(output.name);
    process_ = EW_TRY(Process::start(launch));
    return read_reply();
  }

  Result<std::vector<Tensor>> run(std::span<const Tensor> inputs) {
    for (size_t i = 0; i < inputs.size(); ++i) EW_TRY(write_input(i, inputs[i]));
    (void)process_->input.write_all(bytes_of("\n"));  // if it has ended, its reply says why
    EW_TRY(read_reply());
    std::vector<Tensor> outputs;
    while (outputs.size() < outputs_)
      outputs.push_back(EW_TRY(read_npy(folder_ / fmt::format("output_{}.npy", outputs.size()))));
    return outputs;
  }

 private:
  Result<void> write_input(size_t index, const Tensor& input) const {
    const std::string file = serialize_npy(input);
    const std::span<const std::byte> bytes = bytes_of(file);
    return write_file(folder_ / fmt::format("input_{}.npy", index), {&bytes, 1}, Durability::kDisposable);
  }

  Result<std::string> read_reply() {
    constexpr double kSecondsBetweenLooks = 60;
    std::string reply;
    for (; read_available(process_->output, reply); process_->read_errors()) {
      if (reply.ends_with('\n')) return reply.substr(0, reply.size() - 1);
      std::vector<pollfd> events = {{.fd = process_->output.get(), .events = POLLIN}};
      process_->watch_errors(events);
      runner::wait_for(events, kSecondsBetweenLooks);
    }
    const int status = process_->stop().value_or(0);
    const std::string words = process_->last_words();
    return device_failure("{}", words.empty() ? runner::describe_ending(status) : words);
  }

  Path folder_;
  size_t outputs_ = 0;
  std::unique_ptr<Process> process_;
};

}  // namespace

Result<Reference> onnxruntime_reference(const Path& model, const Artifact& checked,
                                        const std::map<std::string, Tensor>& pinned) {
  const auto oracle = std::make_shared<PythonOracle>();
  const Result<std::string> version = oracle->start(model, checked, pinned).within("ONNX Runtime");
  if (!version.ok()) {
    const std::string& cause = version.error().message();
    if (cause.find("ONNXRuntimeError") != std::string::npos || cause.find("do not pair") != std::string::npos)
      return version.error();
    return version.error().hint("pip install onnxruntime, or set EDGEWISE_PYTHON to a Python that has it");
  }
  return Reference{
      .kind = "onnxruntime",
      .description = fmt::format("{} in ONNX Runtime {}, unoptimised", model.filename().string(), *version),
      .run = [oracle](int64_t, std::span<const Tensor> inputs) {
        return oracle->run(inputs).within("ONNX Runtime");
      }};
}

}  // namespace edgewise
