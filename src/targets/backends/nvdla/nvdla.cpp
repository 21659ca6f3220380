#include <cmath>

#include "engine/ops/reduce.h"
#include "host/image/image.h"
#include "runner/samples.h"
#include "targets/backends/common/tool_engine.h"
#include "targets/backends/nvdla/dimg.h"
#include "targets/backends/nvdla/export.h"
#include "targets/devices/address.h"

namespace edgewise {
namespace {

constexpr BackendOption kNvdlaOptions[] = {
    {"nvdla-config", "NAME", "The hardware: nv_full (default), nv_large or nv_small",
     BackendOption::Kind::kText, "nv_full nv_large nv_small"},
    {"nvdla-profile", "NAME", "Optimization: basic, default, performance or fast-math",
     BackendOption::Kind::kText, "basic default performance fast-math"},
    {"nvdla-compiler", "FILE", "nvdla_compiler on this machine; default: on the PATH",
     BackendOption::Kind::kHostFile},
    {"nvdla-runtime", "PROGRAM", "nvdla_runtime on the device; default: on its PATH"}};

constexpr const char *kLoadableName = "model.nvdla", *kTableExtension = ".calib.json";

// Stored in Artifact::details.
struct LoadableInfo {
  Normalization normalization;  // folded into the network
  float output_scale = 0;       // 0 for float16
  bool omits_softmax = false;
};

// Undoes the normalisation, which the loadable does again.
Result<Image> pixels_of(const Tensor& input, const ImageInput& layout, const Normalization& normalization) {
  constexpr float kSlack = 0.25f;  // for a float16 input
  Image image = EW_TRY(Image::blank(layout.height, layout.width, layout.channels));
  const std::vector<float> values = input.to_vector<float>();
  const int64_t area = layout.height * layout.width;
  for (int64_t i = 0; i < std::ssize(values); ++i) {
    const int64_t c = layout.channels_last ? i % layout.channels : i / area,
                  place = layout.channels_last ? i / layout.channels : i % area;
    const float pixel =
                    (values[i] * normalization.deviation[c] + normalization.mean[c]) * normalization.divisor,
                whole = std::clamp(std::round(pixel), 0.0f, 255.0f);
    if (!(std::abs(pixel - whole) <= kSlack))
      return invalid("NVDLA's runtime takes only images, and this input is not one")
          .hint("give whole numbers from 0 to 255, or 8-bit images to eval or validate");
    image.pixels[place * layout.channels + (normalization.bgr ? layout.channels - 1 - c : c)] =
        static_cast<uint8_t>(whole);
  }
  return image;
}

Result<std::string> image_file(const Image& image) {
  if (image.channels == 3) return std::string(text_of(EW_TRY(encode_jpeg(image, 100))));
  return fmt::format("P5\n{} {}\n255\n{}", image.width, image.height,
                     text_of(std::as_bytes(std::span(image.pixels))));
}

class NvdlaEngine : public ToolEngine {
 public:
  NvdlaEngine(Tool runtime, const Artifact& artifact, LoadableInfo info, ImageInput layout)
      : ToolEngine(std::move(runtime), artifact), info_(info), layout_(layout) {}

  using ToolEngine::start;
  Awaited<runner::Outputs> start(const runner::Samples& samples, std::span<const std::byte> bytes,
                                 const runner::OutputSelection& wanted) override {
    std::vector<Awaited<runner::Outputs>> parts;
    const Result<InputWriter> input_writer = InputWriter::create(inputs_, samples.layout);
    for (int64_t sample = 0; sample < samples.count; ++sample) {
      Tensor input(inputs_[0].type);
      if (input_writer.ok())
        input_writer->fill(bytes.subspan(sample * input_writer->sample_bytes()), 0, input.bytes());
      const Result<Image> image =
          input_writer.ok() ? pixels_of(input, layout_, info_.normalization) : input_writer.error();
      const Result<Invocation> invocation = image.ok() ? invocation_on(*image) : image.error();
      if (!invocation.ok()) return [invocation] { return invocation.error(); };
      parts.push_back(launch(*invocation, wanted));
    }
    return joined_outputs(std::move(parts));
  }

 private:
  // The runtime goes by the extension, and has no lossless format for colour.
  const char* image_name() const { return layout_.channels == 3 ? "input.jpg" : "input.pgm"; }

  Invocation invocation_for(int64_t /*inferences*/) const override {
    return {{"--loadable", kLoadableName, "--image", image_name()}};
  }

  Result<Invocation> invocation_on(const Image& image) const {
    Invocation invocation = invocation_for(1);
    invocation.files.emplace_back(image_name(), EW_TRY(image_file(image)));
    return invocation;
  }

  // Starts the fetch. The result reads the output, given the run that wrote it.
  auto fetch_output() const {
    constexpr int64_t kRoomForHeader = 4096;
    const TensorType type = outputs_[0].type;
    return [file = folder_->fetch("output.dimg", 2 * type.elements() + kRoomForHeader), tool = tool_, type,
            scale = info_.output_scale](const runner::Executed& run) {
      return tool.read(file, run,
                       [&](std::string_view bytes) { return read_dimg(bytes, type.shape, scale); });
    };
  }

  Awaited<runner::Outputs> launch(const Invocation& invocation, const runner::OutputSelection& wanted) const {
    const auto staged = folder_->post(runner::Stage{0, invocation.files});
    const auto ran = tool_.run(*folder_, invocation.arguments);
    return [staged, ran, read_output = fetch_output(), ports = outputs_, info = info_,
            wanted]() -> Result<runner::Outputs> {
      EW_TRY(staged());
      Tensor output = EW_TRY(read_output(EW_TRY(ran())));
      if (info.omits_softmax) output = EW_TRY(evaluate(ops::Softmax{}, {&output, 1}))[0];
      output = output.converted(ports[0].type.dtype);
      runner::OutputCollector collector = EW_TRY(runner::OutputCollector::create(ports, wanted, 1, 1));
      collector.add(std::array{std::as_const(output).bytes()});
      return collector.finish();
    };
  }

  Result<Measurement> time(const Remaining& /*remaining*/) const override {
    Image noise = EW_TRY(Image::blank(layout_.height, layout_.width, layout_.channels));
    runner::fill_with_noise(std::as_writable_bytes(std::span(noise.pixels)), DType::kUint8);
    Measurement measured{EW_TRY(run_on_noise(EW_TRY(invocation_on(noise))))};
    EW_TRY(fetch_output()(measured.run));  // a time counts only with a complete result
    // The runtime labels these microseconds as seconds.
    if (const std::optional<double> microseconds = number_after("execution time = ", measured.run.log))
      measured.seconds = {*microseconds / 1e6};
    return measured;
  }

  LoadableInfo info_;
  ImageInput layout_;
};

struct NvdlaTools {
  Tool compiler, runtime;
};

// The compiler and the runtime each ship with a shared library beside them.
Tool nvdla_tool(const std::string& path, std::string hint, std::string success_marker, const Device& device) {
  Tool tool{path, std::move(hint), device.step_limit(), std::move(success_marker)};
  tool.error_markers.insert(tool.error_markers.end(), {"Error 0x", "libnvdla<1>"});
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
    const std::string named = target.flags.text("nvdla-compiler");
    const Path file = named.empty() ? find_on_path("nvdla_compiler").value_or("nvdla_compiler")
                                    : std::filesystem::absolute(named);
    const Tool compiler = nvdla_tool(file, "put it on this machine's PATH, or name it with --nvdla-compiler",
                                     "closing wisdom context", device);
    const Tool runtime =
        nvdla_tool(program_path(target.flags.text("nvdla-runtime", "nvdla_runtime"), device.is_remote()),
                   "install it there, or name it with --nvdla-runtime", "Test pass", device);
    // Neither program prints a version, so the compiler is known by its file and the runtime by its usage.
    if (!request.compile_only) {
      const runner::Executed run = EW_TRY(runtime.try_on(device, {"-h"}));
      if (run.ending != runner::Executed::Ending::kOwn) return runtime.check(run);
      if (run.log.find("--loadable") == std::string::npos)
        return runtime.annotate(device_failure("its usage is not that of a version that we know"), run);
    }
    if (const Result<FileBytes> program = FileBytes::open(file); program.ok())
      target.fingerprint = Hash::of(program->bytes()).name();
    target.tool = "NVDLA " + target.flags.text("nvdla-config", "nv_full");
    target.use_runtime_default_threads();
    target.probe_result = NvdlaTools{compiler, runtime};
    return {};
  }

  Result<Artifact> compile(const Target& target, Artifact artifact,
                           const CompileRequest& request) const override {
    const Normalization normalization = request.normalization.value_or(Normalization{});
    const nvdla::Export exported =
        EW_TRY(nvdla::export_network(EW_TRY(EW_TRY(model_in(artifact)).to_graph()), normalization,
                                     target.flags.text("nvdla-config", "nv_full")));
    artifact.is_fp16 = true;
    artifact.details =
        Serializer::encode(LoadableInfo{normalization, exported.output_scale, exported.omits_softmax});
    if (exported.omits_softmax)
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
      artifact.notes.emplace_back("NVDLA's runtime reads colour only as JPEG, so images go at quality 100");
    EW_TRY(compile_loadable(target.probe_result_as<NvdlaTools>().compiler, artifact, target.flags, is_colour,
                            request.log));
    return artifact;
  }

  Result<std::unique_ptr<Engine>> load(const Target& target, const Artifact& artifact,
                                       const DeviceSession& session) const override {
    const auto info = EW_TRY(Serializer::decode<LoadableInfo>(artifact.details));
    const ImageInput layout = EW_TRY(ImageInput::of(artifact.inputs[0]));
    return ToolEngine::load(
        std::make_unique<NvdlaEngine>(target.probe_result_as<NvdlaTools>().runtime, artifact, info, layout),
        session.link, kLoadableName, artifact.file);
  }

 private:
  // The compiler lowers the case of a path and gives -o to a shell, so it gets plain names and no -o. Its
  // fast-math profile fails on many residual sums.
  static Result<void> compile_loadable(const Tool& compiler, Artifact& artifact,
                                       const BackendOptionValues& flags, bool is_colour, const Notice& log) {
    const bool is_int8 = artifact.sidecars.contains(kTableExtension);
    const std::string profile = flags.text("nvdla-profile", is_int8 ? "performance" : "default");
    CompilerJob job{
        .arguments = {"--prototxt", "net.prototxt", "--caffemodel", "net.caffemodel", "--profile", profile,
                      "--configtarget", flags.text("nvdla-config", "nv_full"), "--informat",
                      is_colour ? "nhwc" : "nchw", "--cprecision", is_int8 ? "int8" : "fp16"},
        .output = profile + ".nvdla"};
    if (is_int8)
      job.arguments.insert(job.arguments.end(), {"--calibtable", std::string("net") + kTableExtension,
                                                 "--quantizationMode", "per-filter"});
    for (const auto& [suffix, file] : artifact.sidecars) job.sources.emplace_back("net" + suffix, file);
    const runner::Executed run =
        EW_TRY(run_compiler(compiler, job, *EW_TRY(open_local_device()), Access::kShared, log, artifact));
    if (artifact.file.text().size() < 8 || artifact.file.text().substr(4, 4) != "NVDA")
      return compiler.annotate(device_failure("what it wrote is no loadable"), run);
    return {};
  }
};

}  // namespace

const Backend& nvdla_backend() {
  static const NvdlaBackend backend;
  return backend;
}

}  // namespace edgewise
