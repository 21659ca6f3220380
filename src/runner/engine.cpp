#include "runner/engine.h"

#include "base/stopwatch.h"
#include "runner/machine.h"
#include "runner/timing.h"

namespace edgewise::runner {
namespace {

Result<void> check_stored(const Descriptor& file, const Key& key) {
  if (Key::of_file(file) == key) return {};
  return device_failure("a file stored on the device is damaged").hint("check its disk").transient();
}

// Fills a session's inputs from stored samples.
class Feeder {
 public:
  static Result<Feeder> of(Session& session, const Samples& samples, const FileBytes& file) {
    Feeder feeder(session, samples.count, file);
    if (samples.normalization) {
      if (session.inputs().size() != 1) return invalid("pictures need a model with one input");
      feeder.normalizer_ = EW_TRY(PixelNormalizer::create(session.inputs()[0], *samples.normalization));
      feeder.batch_ = feeder.normalizer_->image().batch;
      feeder.sample_bytes_ = feeder.normalizer_->image().image_bytes();
    } else {
      for (const Port& input : session.inputs()) feeder.sample_bytes_ += input.type.bytes();
    }
    if (samples.count < 1 || feeder.batch_ < 1 ||
        saturating_multiply(samples.count, feeder.sample_bytes_) != std::ssize(file.bytes())) {
      return invalid("expected {} samples of {} bytes, got {} bytes", samples.count, feeder.sample_bytes_,
                     file.bytes().size());
    }
    return feeder;
  }

  int64_t inferences() const { return divide_up(count_, batch_); }

  void feed(int64_t inference) const {
    const auto* bytes = reinterpret_cast<const uint8_t*>(file_.bytes().data());
    if (!normalizer_) {
      bytes += inference * sample_bytes_;
      for (size_t i = 0; i < session_->inputs().size(); bytes += session_->input(i++).size())
        std::copy_n(bytes, session_->input(i).size(), reinterpret_cast<uint8_t*>(session_->input(i).data()));
      return;
    }
    for (int64_t slot = 0; slot < batch_; ++slot) {
      const int64_t picture =
          std::min(inference * batch_ + slot, count_ - 1);  // a short batch repeats its last
      normalizer_->write(std::span(bytes + picture * sample_bytes_, sample_bytes_), slot, session_->input(0));
    }
  }

 private:
  Feeder(Session& session, int64_t count, FileBytes file)
      : session_(&session), file_(std::move(file)), count_(count) {}

  Session* session_;
  FileBytes file_;
  std::optional<PixelNormalizer> normalizer_;
  int64_t count_, batch_ = 1, sample_bytes_ = 0;
};

}  // namespace

Frame Engine::reply_to(const Frame& request, const Descriptor& file) {
  switch (request.kind) {
    case MessageKind::kLoad: return answer<Load>(request, [&](const Load& r) { return load(r, file); });
    case MessageKind::kRun: return answer<Run>(request, [&](const Run& r) { return run(r.samples, file); });
    default: return answer<Benchmark>(request, [&](const Benchmark& r) { return benchmark(r.schedule); });
  }
}

Result<Session*> Engine::loaded() {
  if (!session_) return device_failure("no plan is loaded");
  return &*session_;
}

Result<Loaded> Engine::load(const Load& request, const Descriptor& file) {
  if (request.threads < 1 || request.threads > kMaxThreads)
    return invalid("{} threads is not within 1 to {}", request.threads, kMaxThreads);
  if (!cpu_supports(request.isa)) return invalid("this CPU lacks {}", name_of(request.isa));
  const auto threads = static_cast<int>(request.threads);
  if (request.cores.empty()) {
    prefer_big_cores(threads);
  } else if (!keep_to_cores(request.cores)) {
    return device_failure("the device refuses to pin threads to those cores")
        .hint("see whether they are online");
  }
  EW_TRY(check_stored(file, request.plan));
  const Stopwatch watch;
  LoadReport report;
  session_.emplace(EW_TRY(load_session(EW_TRY(FileBytes::map(file)), {threads, request.isa}, request.options,
                                       report, cache_, pulse_)));
  return Loaded{watch.seconds(), session_->steps(), report, peak_rss_bytes() + session_->working_bytes()};
}

Result<Outputs> Engine::run(const Samples& samples, const Descriptor& file) {
  Session& session = *EW_TRY(loaded());
  EW_TRY(check_stored(file, samples.key));
  const Feeder feeder = EW_TRY(Feeder::of(session, samples, EW_TRY(FileBytes::map(file))));
  Outputs outputs;
  for (const Port& output : session.outputs()) {
    const TensorType type{output.type.dtype, {feeder.inferences(), output.type.elements()}};
    EW_TRY(type.check());
    outputs.tensors.emplace_back(type);
  }
  for (int64_t inference = 0; inference < feeder.inferences(); ++inference) {
    feeder.feed(inference);
    EW_TRY(session.run());
    pulse_();
    for (size_t i = 0; i < outputs.tensors.size(); ++i) {
      const std::span<const std::byte> row = session.output(i);
      std::copy(row.begin(), row.end(), outputs.tensors[i].bytes().data() + inference * row.size());
    }
  }
  return outputs;
}

Result<Timings> Engine::benchmark(const Schedule& schedule) {
  return time_session(*EW_TRY(loaded()), schedule, pulse_);
}

}  // namespace edgewise::runner
