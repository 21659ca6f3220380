// libFuzzer targets for the files that users bring, and for a device's replies. Each goes as far as its input
// lets it: import, writing as ONNX, compilation, the plan file, and a run. An error is a good outcome; a
// crash, a hang or a broken promise is not. Usage: fuzzers --target=NAME [libFuzzer's arguments]
#include <onnx/onnx_pb.h>
#include <sys/mman.h>
#include <unistd.h>
#include <xxhash.h>

#include <cstdio>
#include <cstdlib>

#include "compiler/emit/compile.h"
#include "compiler/formats/caffe/caffe.h"
#include "compiler/formats/model.h"
#include "compiler/formats/npy.h"
#include "compiler/formats/onnx_writer.h"
#include "engine/plan/file_header.h"
#include "engine/plan/plan_file.h"
#include "engine/runtime/session.h"
#include "evaluation/data/batch.h"
#include "evaluation/data/coco.h"
#include "evaluation/tasks/detection/metrics.h"
#include "evaluation/timing/speed.h"
#include "onnx_mutator.h"
#include "report/sweep/reports.h"
#include "report/text.h"
#include "runner/frames.h"
#include "targets/backends/nvdla/dimg.h"
#include "targets/backends/onnxruntime/onnx_engine.h"
#include "targets/backends/qnn/profile.h"
#include "targets/backends/tensorrt/reports.h"
#include "workflow/config/project.h"
#include "workflow/results/results_file.h"

namespace edgewise {
namespace {

using Input = std::span<const std::byte>;

template <class T>
T promised(Result<T> result, const char* promise) {
  if (result.ok()) return result.take();
  std::fprintf(stderr, "broken promise: %s: %s\n", promise, result.error().describe().c_str());
  std::abort();
}

// A valid plan may ask for any amount of work, which would only slow the search.
bool is_quick(const Plan& plan) {
  int64_t work = 0;
  for (const Plan::Value& tensor : plan.tensors) {
    int64_t elements = 1;
    for (const int64_t dim : tensor.type.shape) elements *= std::max<int64_t>(dim, 1);
    work += elements;
  }
  for (const Plan::Step& step : plan.steps) {
    work = saturating_add(work,
                          step.op.macs(plan.types_of(step.inputs), plan.tensors[step.outputs[0]].type) / 16);
    for (const Attribute& attribute : step.op.attributes()) {
      const bool multiplies_work = attribute.name.starts_with("window.") || attribute.name == "samples";
      if (multiplies_work && attribute.integers[0] > 64) return false;
    }
  }
  return work < 200'000;
}

void run_plan(const Plan& plan, size_t seed) {
  if (!is_quick(plan)) return;
  const auto isa = static_cast<Isa>(seed % names_of(Isa{}).size());
  Result<Session> session = Session::create(plan, {.isa = cpu_supports(isa) ? isa : Isa::kScalar});
  if (!session.ok()) return;
  for (size_t i = 0; i < session->inputs().size(); ++i) {
    // Zeros are valid indices and go deep. Noise holds NaN, infinities and wild indices.
    for (std::byte& byte : session->input(i))
      byte = static_cast<std::byte>(seed % 2 ? (seed = seed * 6364136223846793005 + 2) >> 56 : 0);
  }
  (void)session->run();
}

void exercise(const Result<Model>& model, size_t seed) {
  if (!model.ok()) return;
  const Result<Graph> graph = model->to_graph();
  if (!graph.ok()) return;
  const Result<Plan> plan = compile(*graph, {.rewrite = seed % 8 != 0});
  if (!plan.ok() && plan.error().remedy().find("fault in edgewise") != std::string::npos)
    promised(plan, "rewrites keep types");
  if (!plan.ok() || !is_quick(*plan)) return;
  (void)serialize_onnx(*graph);
  run_plan(promised(parse_plan(FileBytes::copy_of(serialize_plan(*plan))), "a compiled plan loads"), seed);
}

void fuzz_onnx(Input bytes) {
  exercise(Model::parse(FileBytes::copy_of(bytes), "/nonexistent/model.onnx"), bytes.size());
}

// The input is a prototxt, a zero byte, and a caffemodel.
void fuzz_caffe(Input bytes) {
  const std::string_view both = text_of(bytes), prototxt = both.substr(0, both.find('\0'));
  onnx::ModelProto model;
  if (!caffe::translate(prototxt, both.substr(std::min(prototxt.size() + 1, both.size())), model).ok())
    return;
  fuzz_onnx(bytes_of(model.SerializeAsString()));
}

void fuzz_npy(Input bytes) {
  const Result<Tensor> tensor = parse_npy(bytes);
  if (!tensor.ok()) return;
  const std::string written = npy_header(*tensor).append(text_of(tensor->bytes()));
  const Tensor again = promised(parse_npy(bytes_of(written)), "a written array loads");
  if (again.type() != tensor->type() || text_of(again.bytes()) != text_of(tensor->bytes())) std::abort();
}

void fuzz_images(Input bytes) {
  const Result<Image> image = decode_image(bytes);
  if (!image.ok() || image->pixels.size() > 1 << 20) return;
  const auto fit = std::string(names_of(Fit{})[bytes.size() % 4]);
  const auto interpolation = std::string(names_of(Interpolation{})[bytes.size() / 4 % 4]);
  const PreprocessOptions options{.preset = "unit", .fit = fit, .interpolation = interpolation, .exif = true};
  const Preprocess preprocess = promised(Preprocess::resolve(options, {1, 7, 9, 3}), "the options are sound");
  std::vector<uint8_t> pixels(preprocess.image_bytes() * (image->is_16_bit() ? 2 : 1));
  preprocess.apply(*image, pixels);
}

void try_dataset(DataSource source) {
  source.inputs = {{"x", {DType::kFloat32, {1, 3}}}};
  const Result<DatasetPtr> dataset = open_dataset(source);
  for (int64_t i = 0; dataset.ok() && i < std::min<int64_t>((*dataset)->size(), 4); ++i)
    (void)(*dataset)->load(i);
}

// The input is tried as every kind of file that a dataset has, in a folder with two pictures.
void fuzz_datasets(Input bytes) {
  static const Path folder = std::filesystem::absolute(fmt::format("build/fuzz/scratch/{}", getpid()));
  const auto put = [](const char* name, Input contents) {
    promised(write_file(folder / name, {&contents, 1}, Durability::kDisposable), "the disk has room");
    return folder / name;
  };
  for (const char* name : {"a.png", "b.png"}) put(name, bytes_of("P5 1 1 255 x"));
  const Path file = put("file", bytes), raw = put("two.bin", Bytes(24));
  try_dataset({.path = file, .has_preprocessing = bytes.size() % 2 == 0});
  try_dataset({raw, file});
  try_dataset({raw, put("names", bytes_of("cat\ndog")), file});
  put("a.txt", bytes);
  try_dataset({folder});
  try_dataset({put("set.yaml", bytes)});
  (void)read_preprocess_file(file, {1, 8, 8, 3});
  const GroundTruth one{.images = {{1, 0, 0, {{{0, 0, 9, 9}, 81}}}}, .category_ids = {1}};
  if (const Result<CocoResults> results = read_coco_results(file, one); results.ok())
    score_detector(one, results->detections);
  if (const Result<CocoAnnotations> coco = read_coco_annotations(file); coco.ok())
    score_detector(coco->ground_truth, {});
}

// The sizes and checksums are mended first, or no change would get past them.
void fuzz_plan(Input bytes) {
  std::vector<std::byte> file(bytes.begin(), bytes.end());
  PlanHeader header;
  if (file.size() >= sizeof header) std::memcpy(&header, file.data(), sizeof header);
  if (header.weights_offset >= sizeof header && header.weights_offset <= file.size()) {
    header.weights_bytes = file.size() - header.weights_offset;
    header.description_hash = XXH3_64bits_withSeed(
        file.data() + sizeof header, header.weights_offset - sizeof header, header.description_bytes);
    header.weights_hash = XXH3_64bits(file.data() + header.weights_offset, header.weights_bytes);
    std::memcpy(file.data(), &header, sizeof header);
  }
  if (const Result<Plan> plan = parse_plan(FileBytes::copy_of(file)); plan.ok())
    run_plan(*plan, header.description_hash);
}

template <class... Replies>
void read_as_each(const runner::Frame& frame) {
  ((void)runner::reply_in<Replies>(frame), ...);
}

// The input is all that a runner says. Any frame is tried as any reply, and timings become figures.
void fuzz_replies(Input bytes) {
  using namespace runner;
  FrameReader reader;
  LoadInfo loaded;
  while (!bytes.empty()) {
    const size_t count = std::min({reader.room().size(), bytes.size(), 1 + bytes.size() % 97});
    std::copy_n(bytes.begin(), count, reader.room().begin());
    bytes = bytes.subspan(count);
    Result<std::optional<Frame>> read = reader.advance(count, 0);
    if (!read.ok()) return;
    const Frame frame = read.take().value_or(Frame{});
    if (frame.kind == MessageKind::kHeartbeat) continue;
    read_as_each<Machine, Lease, UploadStatus, Removed, Done, Outputs, Executed, Fetched, OnnxLibrary,
                 LoadedOnnx>(frame);
    if (Result<Loaded> load = reply_in<Loaded>(frame); load.ok()) loaded = {load.take()};
    Result<Timings> timings = reply_in<Timings>(frame);
    if (!timings.ok() || timings->rounds.empty()) continue;
    timings->step_seconds.resize(loaded.steps.size());  // the back end refuses other counts
    const Speed speed = Speed::of({&loaded, 1}, {&*timings, 1});
    if (!(speed.latency.min >= 0 && speed.latency.min <= speed.latency.p99)) std::abort();
    (void)speed.warnings();
  }
}

void fuzz_tools(Input bytes) {
  const std::string_view text = text_of(bytes);
  (void)read_onnxruntime_profile(text);
  (void)read_trtexec_times(text);
  (void)read_trtexec_profile(text);
  if (const Result<QnnProfile> profile = QnnProfile::read(text); profile.ok()) (void)profile->shares_of(1);
  for (const float scale : {0.0f, 0.5f}) (void)read_dimg(text, {1, 4}, scale);
}

void fuzz_results(Input bytes) {
  const Result<SweepResults> sweep = parse_results(text_of(bytes));
  if (!sweep.ok()) return;
  for (const ReportFormat& format : report_formats()) {
    if (format.text && format.text(*sweep).find('\x1b') != std::string::npos) std::abort();
  }
  if (const Result<Comparison> same = Comparison::of(*sweep, *sweep, {}); same.ok()) (void)as_text(*same);
}

void fuzz_projects(Input bytes) {
  static const Descriptor file(memfd_create("project", 0));
  if (ftruncate(file.get(), 0) != 0 || pwrite(file.get(), bytes.data(), bytes.size(), 0) != std::ssize(bytes))
    std::abort();
  const Path path = fmt::format("/proc/self/fd/{}", file.get());
  for (const Path& boards : {Path(), path}) (void)project::Project::read(path, boards);
}

constexpr std::pair<std::string_view, void (*)(Input)> kTargets[] = {
    {"--target=caffe", fuzz_caffe},     {"--target=datasets", fuzz_datasets},
    {"--target=images", fuzz_images},   {"--target=npy", fuzz_npy},
    {"--target=onnx", fuzz_onnx},       {"--target=plan", fuzz_plan},
    {"--target=replies", fuzz_replies}, {"--target=projects", fuzz_projects},
    {"--target=results", fuzz_results}, {"--target=tools", fuzz_tools}};

void (*chosen_target)(Input) = nullptr;

}  // namespace
}  // namespace edgewise

// NOLINTBEGIN(readability-identifier-naming): libFuzzer names these
extern "C" int LLVMFuzzerInitialize(const int* count, char*** arguments) {
  for (const char* argument : std::span(*arguments, *count)) {
    for (const auto& [flag, target] : edgewise::kTargets) {
      if (flag == argument) edgewise::chosen_target = target;
    }
  }
  if (edgewise::chosen_target) return 0;
  std::fputs("name a target, as in --target=onnx\n", stderr);
  std::exit(2);
}

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  edgewise::chosen_target(std::as_bytes(std::span(data, size)));
  return 0;
}

extern "C" size_t LLVMFuzzerMutate(uint8_t* data, size_t size, size_t room);

extern "C" size_t LLVMFuzzerCustomMutator(uint8_t* data, size_t size, size_t room, unsigned seed) {
  onnx::ModelProto model;
  if (edgewise::chosen_target == edgewise::fuzz_onnx && seed % 4 != 0 &&
      model.ParseFromArray(data, static_cast<int>(size))) {
    edgewise::OnnxMutator(seed).mutate(model);
    if (model.SerializeToArray(data, static_cast<int>(room))) return model.ByteSizeLong();
  }
  return LLVMFuzzerMutate(data, size, room);
}
// NOLINTEND(readability-identifier-naming)
