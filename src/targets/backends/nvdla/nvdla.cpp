#include "targets/backends/nvdla/nvdla.h"

#include <cmath>

#include "engine/ops/reduce.h"
#include "evaluation/data/image/image.h"
#include "runner/samples.h"
#include "targets/backends/common/reports.h"
#include "targets/backends/nvdla/export.h"
#include "targets/devices/address.h"

namespace edgewise {
namespace {

constexpr BackendOption kNvdlaOptions[] = {
    {"nvdla-config", "NAME", "The hardware: nv_full (default), nv_large or nv_small",
     BackendOption::Kind::kText, "nv_full nv_large nv_small"},
    {"nvdla-profile", "NAME", "The compiler's: basic, default, performance or fast-math",
     BackendOption::Kind::kText, "basic default performance fast-math"},
    {"nvdla-compiler", "FILE", "nvdla_compiler on this machine; default: on the PATH"},
    {"nvdla-runtime", "PROGRAM", "nvdla_runtime on the device; default: on its PATH"}};

constexpr const char *kLoadableName = "model.nvdla", *kTableExtension = ".calib.json";

// An artifact's details.
struct LoadableFacts {
  Normalization normalization;  // that is folded in
  float output_scale = 0;       // 0 for float16
  bool lacks_softmax = false;
  void fields(Serializer& visit) { visit(normalization, output_scale, lacks_softmax); }
};

// Undoes the normalisation, which the loadable does again.
Result<Image> pixels_of(const Tensor& input, const ImageInput& form, const Normalization& normalization) {
  constexpr float kSlack = 0.25f;  // for a float16 input
  Image image = EW_TRY(Image::blank(form.height, form.width, form.channels));
  const std::vector<float> values = input.to_vector<float>();
  const int64_t area = form.height * form.width;
  for (int64_t i = 0; i < std::ssize(values); ++i) {
    const int64_t c = form.channels_last ? i % form.channels : i / area,
                  place = form.channels_last ? i / form.channels : i % area;
    const float pixel =
                    (values[i] * normalization.deviation[c] + normalization.mean[c]) * normalization.divisor,
                whole = std::clamp(std::round(pixel), 0.0f, 255.0f);
    if (!(std::abs(pixel - whole) <= kSlack))
      return invalid("NVDLA's runtime takes only pictures, and this input is not one")
          .hint("give whole numbers from 0 to 255, or 8-bit images to eval or validate");
    image.pixels[place * form.channels + (normalization.bgr ? form.channels - 1 - c : c)] =
        static_cast<uint8_t>(whole);
  }
  return image;
}

// A name and contents. The runtime goes by the extension, and has no lossless format for colour.
Result<std::pair<const char*, std::string>> image_file(const Image& image) {
  if (image.channels == 3)
    return std::pair("input.jpg", std::string(text_of(EW_TRY(encode_jpeg(image, 100)))));
  return std::pair("input.pgm", fmt::format("P5\n{} {}\n255\n{}", image.width, image.height,
                                            text_of(std::as_bytes(std::span(image.pixels)))));
}

class NvdlaEngine : public ToolEngine {
 public:
  NvdlaEngine(std::unique_ptr<RemoteFolder> bench, Tool runtime, const Artifact& artifact,
              LoadableFacts facts, ImageInput form)
      : ToolEngine(std::move(bench), std::move(runtime), artifact), facts_(facts), form_(form) {}

  using ToolEngine::start;
  Awaited<runner::Outputs> start(const runner::Samples& samples, std::span<const std::byte> bytes,
                                 const runner::Wanted& wanted) override {
    std::vector<Awaited<runner::Outputs>> parts;
    const Result<InputWriter> input_writer = InputWriter::create(inputs_, samples.layout);
    for (int64_t sample = 0; sample < samples.count; ++sample) {
      Tensor input(inputs_[0].type);
      if (input_writer.ok())
        input_writer->fill(bytes.subspan(sample * input_writer->sample_bytes()), 0, input.bytes());
      const Result<Image> image =
          input_writer.ok() ? pixels_of(input, form_, facts_.normalization) : input_writer.error();
      const Result<Call> call = image.ok() ? call_on(*image) : image.error();
      if (!call.ok()) return [call] { return call.error(); };
      parts.push_back(launch(*call, wanted));
    }
    return joined_outputs(std::move(parts));
  }

 private:
  static Result<Call> call_on(const Image& image) {
    const std::pair<std::string, std::string> file = EW_TRY(image_file(image));
    return Call{{"--loadable", kLoadableName, "--image", file.first}, {file}};
  }

  Awaited<std::string> fetch_output() const {
    constexpr int64_t kRoomForHeader = 4096;
    return bench_->fetch("output.dimg", 2 * outputs_[0].type.elements() + kRoomForHeader);
  }

  Awaited<runner::Outputs> launch(const Call& call, const runner::Wanted& wanted) const {
    const auto staged = bench_->post(runner::Stage{0, call.files});
    const auto ran = bench_->run(tool_, call.arguments);
    return [staged, ran, fetched = fetch_output(), tool = tool_, ports = outputs_, facts = facts_,
            wanted]() -> Result<runner::Outputs> {
      EW_TRY(staged());
      const runner::Executed run = EW_TRY(ran());
      const std::string file = EW_TRY(tool.blame(fetched(), run));
      Tensor output = EW_TRY(tool.blame(read_dimg(file, ports[0].type.shape, facts.output_scale), run));
      if (facts.lacks_softmax) output = EW_TRY(evaluate(ops::Softmax{}, {&output, 1}))[0];
      output = output.converted(ports[0].type.dtype);
      runner::OutputCollector collector = EW_TRY(runner::OutputCollector::create(ports, wanted, 1, 1));
      collector.add(std::array{std::as_const(output).bytes()});
      return collector.finish();
    };
  }

  Result<Lap> time(const Lack& /*lack*/) const override {
    Image noise = EW_TRY(Image::blank(form_.height, form_.width, form_.channels));
    runner::fill_with_noise(std::as_writable_bytes(std::span(noise.pixels)), DType::kUint8);
    Lap lap{EW_TRY(run_on_noise(EW_TRY(call_on(noise))))};
    EW_TRY(tool_.blame(read_dimg(EW_TRY(tool_.blame(fetch_output()(), lap.run)), outputs_[0].type.shape,
                                 facts_.output_scale),
                       lap.run));
    // It calls them seconds.
    if (const std::optional<double> microseconds = number_after("execution time = ", lap.run.log))
      lap.seconds = {*microseconds / 1e6};
    return lap;
  }

  LoadableFacts facts_;
  ImageInput form_;
};

struct NvdlaTools {
  Tool compiler, runtime;
};

// Each ships with its library beside it.
Tool nvdla_tool(const std::string& path, std::string remedy, std::string last_word, const Device& device) {
  Tool tool{path, std::move(remedy), device.step_limit(), std::move(last_word)};
  if (Path(path).has_parent_path())
    tool.search_paths = {{"LD_LIBRARY_PATH", Path(path).parent_path().string() + ":"}};
  return tool;
}

class NvdlaBackend : public Backend {
 public:
  NvdlaBackend()
      : Backend({.name = "nvdla",
                 .extension = ".nvdla",
                 .options = kNvdlaOptions,
                 .folds_normalization = true,
                 .optional_sidecar = kTableExtension}) {}

  Result<void> probe(Target& target, const EngineRequest& request) const override {
    Device& device = *target.device;
    const std::string named = target.choices.text("nvdla-compiler");
    const Path file = named.empty() ? find_on_path("nvdla_compiler").value_or("nvdla_compiler")
                                    : std::filesystem::absolute(named);
    const Tool compiler = nvdla_tool(file, "put it on this machine's PATH, or name it with --nvdla-compiler",
                                     "closing wisdom context", device);
    const Tool runtime =
        nvdla_tool(program_path(target.choices.text("nvdla-runtime", "nvdla_runtime"), device.is_remote()),
                   "install it there, or name it with --nvdla-runtime", "Test pass", device);
    // Neither has a version, so the compiler is known by its file and the runtime by its usage.
    if (!request.compile_only) {
      const runner::Executed run = EW_TRY(try_tool(device, runtime, {"-h"}));
      if (run.ending != runner::Executed::Ending::kOwn) return runtime.check(run);
      if (run.log.find("--loadable") == std::string::npos)
        return runtime.blame(device_failure("its usage is not that of a version that we know"), run);
    }
    if (const Result<FileBytes> program = FileBytes::open(file); program.ok())
      target.fingerprint = Hash::of(program->bytes()).name();
    target.tool = "NVDLA " + target.choices.text("nvdla-config", "nv_full");
    leave_threads_to_tool(target);
    target.installation = NvdlaTools{compiler, runtime};
    return {};
  }

  Result<Artifact> compile(const Target& target, Artifact artifact,
                           const CompileRequest& request) const override {
    const Normalization normalization = request.normalization.value_or(Normalization{});
    const nvdla::Export exported =
        EW_TRY(nvdla::export_network(EW_TRY(EW_TRY(model_in(artifact)).to_graph()), normalization,
                                     target.choices.text("nvdla-config", "nv_full")));
    artifact.is_fp16 = true;
    artifact.details =
        Serializer::encode(LoadableFacts{normalization, exported.output_scale, exported.lacks_softmax});
    if (exported.lacks_softmax)
      artifact.notes.emplace_back(
          "its last Softmax is left to the application, since NVDLA's runtime waits up to 0.5 s for one");
    artifact.sidecars = {{".prototxt", FileBytes::copy_of(bytes_of(exported.network.prototxt))},
                         {".caffemodel", FileBytes::copy_of(bytes_of(exported.network.caffemodel))}};
    if (!exported.table.empty())
      artifact.sidecars[kTableExtension] = FileBytes::copy_of(bytes_of(exported.table));
    artifact.notes.emplace_back(exported.table.empty() ? "NVDLA computes floats in 16 bits"
                                                       : "in int8, NVDLA's runtime keeps 7 bits of a pixel");
    const bool is_colour = EW_TRY(ImageInput::of(artifact.inputs[0])).channels == 3;
    if (request.extension == ".prototxt") {
      artifact.file = artifact.sidecars.extract(".prototxt").mapped();
      return artifact;
    }
    if (is_colour)
      artifact.notes.emplace_back("NVDLA's runtime reads colour only as JPEG, so pictures go at quality 100");
    EW_TRY(run_compiler(std::any_cast<const NvdlaTools&>(target.installation).compiler, artifact,
                        target.choices, is_colour, request.log));
    return artifact;
  }

  Result<std::unique_ptr<Engine>> load(const Target& target, const Artifact& artifact,
                                       Connection& link) const override {
    const auto facts = EW_TRY(Serializer::decode<LoadableFacts>(artifact.details));
    const ImageInput form = EW_TRY(ImageInput::of(artifact.inputs[0]));
    std::unique_ptr<RemoteFolder> bench = EW_TRY(RemoteFolder::open(link));
    EW_TRY(bench->put(kLoadableName, artifact.file.bytes()));
    return std::unique_ptr<Engine>(std::make_unique<NvdlaEngine>(
        std::move(bench), std::any_cast<const NvdlaTools&>(target.installation).runtime, artifact, facts,
        form));
  }

 private:
  // The compiler lowers the case of a path and gives -o to a shell, so it gets plain names and no -o. Its
  // fast-math profile fails on many residual sums.
  static Result<void> run_compiler(const Tool& compiler, Artifact& artifact, const BackendChoices& choices,
                                   bool is_colour, const Notice& log) {
    const bool is_int8 = artifact.sidecars.contains(kTableExtension);
    const std::string profile = choices.text("nvdla-profile", is_int8 ? "performance" : "default");
    Compilation job{
        .arguments = {"--prototxt", "net.prototxt", "--caffemodel", "net.caffemodel", "--profile", profile,
                      "--configtarget", choices.text("nvdla-config", "nv_full"), "--informat",
                      is_colour ? "nhwc" : "nchw", "--cprecision", is_int8 ? "int8" : "fp16"},
        .product = profile + ".nvdla"};
    if (is_int8)
      job.arguments.insert(job.arguments.end(), {"--calibtable", std::string("net") + kTableExtension,
                                                 "--quantizationMode", "per-filter"});
    for (const auto& [suffix, file] : artifact.sidecars) job.sources.emplace_back("net" + suffix, file);
    const Product loadable =
        EW_TRY(compile_with(compiler, job, *EW_TRY(open_local_device()), Access::kShared, log));
    if (loadable.file.text().size() < 8 || loadable.file.text().substr(4, 4) != "NVDA")
      return compiler.blame(device_failure("what it wrote is no loadable"), loadable.run);
    artifact.file = loadable.file;
    artifact.build_seconds = loadable.run.seconds;
    return {};
  }
};

}  // namespace

const Backend& nvdla_backend() {
  static const NvdlaBackend backend;
  return backend;
}

}  // namespace edgewise
