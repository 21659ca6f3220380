#include "runner/server.h"

#include <sys/mman.h>

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <new>

#include "runner/timing.h"

namespace edgewise::runner {
namespace {

// Room for `batches` values of each output.
Result<Outputs> stacked_outputs(const Session& session, int64_t batches) {
  Outputs outputs;
  for (const Port& output : session.outputs()) {
    const TensorType type{output.type.dtype, {batches, output.type.elements()}};
    EW_TRY(type.check());
    outputs.tensors.emplace_back(type);
  }
  return outputs;
}

class Server {
 public:
  Result<Frame> answer(const Frame& request) {
    switch (request.kind) {
      case MessageKind::kHello: return answer_as<Hello>(request);
      case MessageKind::kUpload: return answer_as<Upload>(request);
      case MessageKind::kLoad: return answer_as<Load>(request);
      case MessageKind::kRun: return answer_as<Run>(request);
      case MessageKind::kRunPictures: return answer_as<RunPictures>(request);
      case MessageKind::kBenchmark: return answer_as<Benchmark>(request);
      default: return device_failure("unknown request {}", static_cast<int>(request.kind));
    }
  }

  int64_t input_bytes() const {
    if (!session_) return 0;
    int64_t bytes = 0;
    for (const Port& input : session_->inputs()) bytes = saturating_add(bytes, input.type.bytes());
    return bytes;
  }

 private:
  template <class Request>
  Result<Frame> answer_as(const Frame& frame) {
    const Request request = EW_TRY(Wire::decode<Request>(frame.payload));
    return Frame{MessageKind::kReply, Wire::encode(EW_TRY(handle(request)))};
  }

  Result<Session*> loaded() {
    if (!session_) return device_failure("no plan is loaded");
    return &*session_;
  }

  static Result<Machine> handle(const Hello& /*request*/) {
    Machine machine{cpu_model(), available_cores(), all_isas(), big_cores()};
    std::erase_if(machine.isas, [](Isa isa) { return !cpu_supports(isa); });
    return machine;
  }

  Result<Done> handle(const Upload& request) {
    if (!upload_.is_open()) upload_ = Descriptor(memfd_create("plan", MFD_CLOEXEC));
    if (upload_.is_open() && upload_.write_all(bytes_of(request.part))) return Done{};
    return device_failure("cannot hold the plan: {}", std::strerror(errno));
  }

  Result<Loaded> handle(const Load& request) {
    const Descriptor file = std::move(upload_);
    if (!file.is_open()) return device_failure("no plan was uploaded");
    if (request.threads < 1 || request.threads > kMaxThreads) {
      return invalid("{} threads is not within 1 to {}", request.threads, kMaxThreads);
    }
    if (!cpu_supports(request.isa)) return invalid("this CPU lacks {}", name_of(request.isa));
    session_.reset();
    prefer_big_cores(static_cast<int>(request.threads));
    const Stopwatch load;
    const FileBytes plan = EW_TRY(FileBytes::open(fmt::format("/proc/self/fd/{}", file.get())));
    LoadReport report;
    session_.emplace(EW_TRY(
        load_session(plan, {static_cast<int>(request.threads), request.isa}, request.options, report)));
    return Loaded{load.seconds(), session_->steps(), report};
  }

  Result<Outputs> handle(const Run& request) {
    Session& session = *EW_TRY(loaded());
    return Outputs{EW_TRY(session.run_on(request.inputs))};
  }

  Result<Outputs> handle(const RunPictures& request) {
    Session& session = *EW_TRY(loaded());
    if (session.inputs().size() != 1) return invalid("pictures need a model with one input");
    const auto normalizer = EW_TRY(PixelNormalizer::create(session.inputs()[0], request.normalization));
    const int64_t batch = normalizer.image().batch, bytes = normalizer.image().image_bytes();
    const int64_t count = request.pixels.shape().empty() ? 0 : request.pixels.shape()[0];
    if (batch < 1 || request.pixels.type() != TensorType{DType::kUint8, {count, bytes}}) {
      return invalid("expected rows of {} bytes of pixels, got {}", bytes, request.pixels.type());
    }
    Outputs outputs = EW_TRY(stacked_outputs(session, divide_up(count, batch)));
    for (int64_t first = 0; first < count; first += batch) {
      for (int64_t slot = 0; slot < batch; ++slot) {
        const int64_t picture = std::min(first + slot, count - 1);  // a short batch repeats its last one
        normalizer.write(request.pixels.values<uint8_t>().subspan(picture * bytes, bytes), slot,
                         session.input(0));
      }
      EW_TRY(session.run());
      for (size_t i = 0; i < outputs.tensors.size(); ++i) {
        const std::span<const std::byte> row = session.output(i);
        std::copy(row.begin(), row.end(), outputs.tensors[i].bytes().data() + first / batch * row.size());
      }
    }
    return outputs;
  }

  Result<Timings> handle(const Benchmark& request) { return time_session(*EW_TRY(loaded()), request); }

  // A file without a name: it is mapped as a plan on disk would be, and nothing can leave it behind.
  Descriptor upload_;
  std::optional<Session> session_;
};

// The standard library reports a lack of memory or of threads by throwing.
template <class Work>
Result<Frame> without_exceptions(const Work& work) {
  try {
    return work();
  } catch (const std::bad_alloc&) {
    return device_failure("the device is out of memory").hint("use a smaller model, shape or batch");
  } catch (const std::exception& exception) {
    return device_failure("the runner failed: {}", exception.what());
  }
}

}  // namespace

void serve(const Channel& channel) {
  Server server;
  for (;;) {
    const Result<Frame> request = without_exceptions([&] { return channel.receive(server.input_bytes()); });
    Result<Frame> reply =
        request.ok() ? without_exceptions([&] { return server.answer(*request); }) : request;
    const bool sent = channel.send(reply.ok() ? reply.take() : failure_frame(reply.error())).ok();
    if (!sent || !request.ok()) return;
  }
}

}  // namespace edgewise::runner
