#include "runner/worker.h"

#include <fcntl.h>
#include <malloc.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>
#include <cmath>
#include <csignal>
#include <cstring>

#include "base/text.h"
#include "runner/command.h"
#include "runner/engine.h"

namespace edgewise::runner {
namespace {

Error cannot_start() { return device_failure("the device cannot start a process: {}", std::strerror(errno)); }

Result<std::pair<Descriptor, Descriptor>> socket_pair(int type) {
  int ends[2];
  if (socketpair(AF_UNIX, type | SOCK_CLOEXEC, 0, ends) != 0) return cannot_start();
  return std::pair(Descriptor(ends[0]), Descriptor(ends[1]));
}

// Passes an open file, or none, over a Unix socket (SCM_RIGHTS) in a datagram of one byte.
class DescriptorMessage {
 public:
  static void send(const Descriptor& socket, const Descriptor& file) {
    DescriptorMessage datagram;
    cmsghdr* header = CMSG_FIRSTHDR(&datagram.message_);
    *header = {.cmsg_len = CMSG_LEN(sizeof(int)), .cmsg_level = SOL_SOCKET, .cmsg_type = SCM_RIGHTS};
    const int number = file.get();
    std::memcpy(CMSG_DATA(header), &number, sizeof number);
    if (!file.is_open()) datagram.message_.msg_controllen = 0;
    sendmsg(socket.get(), &datagram.message_, MSG_NOSIGNAL);  // a dead worker shows on its channel
  }

  static Descriptor receive(const Descriptor& socket) {
    DescriptorMessage datagram;
    int number = -1;
    if (recvmsg(socket.get(), &datagram.message_, MSG_DONTWAIT) > 0 && datagram.message_.msg_controllen > 0)
      std::memcpy(&number, CMSG_DATA(CMSG_FIRSTHDR(&datagram.message_)), sizeof number);
    return Descriptor(number);
  }

 private:
  char byte_ = 0;
  iovec body_{&byte_, 1};
  alignas(cmsghdr) char control_[CMSG_SPACE(sizeof(int))]{};
  msghdr message_{
      .msg_iov = &body_, .msg_iovlen = 1, .msg_control = control_, .msg_controllen = sizeof control_};
};

double heartbeat_seconds(double step_seconds) { return std::min(step_seconds / 20, 1.0); }

// $EDGEWISE_CACHE may be a relative path, and an engine with a work folder changes directory.
CacheLocation with_absolute_folder(CacheLocation place) {
  const Result<Path> folder = runtime::folder_of(place);
  if (std::error_code ignored; folder.ok()) place.folder = std::filesystem::absolute(*folder, ignored);
  return place;
}

[[noreturn]] void work(pid_t parent, Descriptor stream, Descriptor files, const WorkerSettings& settings,
                       const WorkFolder* folder) {
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  const CacheLocation cache = with_absolute_folder(settings.cache);
  if (getppid() != parent || (folder && chdir(folder->path().c_str()) != 0)) _exit(1);
  // The worker must not hold the host's link or the store's files open. Descriptors 0 to 2 stay taken, so
  // that no later file gets a descriptor that another program would print to.
  dup2(STDERR_FILENO, STDIN_FILENO);
  dup2(STDERR_FILENO, STDOUT_FILENO);
  close_all_but({STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO, stream.get(), files.get()});
  WorkerLink link(std::move(stream), std::move(files), settings.step_seconds, cache);
  Engine engine(cache, settings.store, [&] { link.heartbeat(); });
  link.serve([&](const Frame& request, const Descriptor& file) { return reply_of(engine, request, file); });
}

Descriptor duplicate(const Descriptor& file) { return Descriptor(fcntl(file.get(), F_DUPFD_CLOEXEC, 0)); }

}  // namespace

Result<std::unique_ptr<Worker>> Worker::start(const WorkerSettings& settings,
                                              std::unique_ptr<WorkFolder> folder) {
  std::pair<Descriptor, Descriptor> stream = EW_TRY(socket_pair(SOCK_STREAM));
  std::pair<Descriptor, Descriptor> files = EW_TRY(socket_pair(SOCK_DGRAM));
#if defined(__GLIBC__)
  malloc_trim(0);  // or heap left by earlier messages would count as the engine's memory
#endif
  const pid_t parent = getpid(), process = fork();
  if (process < 0) return cannot_start();
  if (process == 0) work(parent, std::move(stream.second), std::move(files.second), settings, folder.get());
  Descriptor out = duplicate(stream.first);
  return std::make_unique<Worker>(process, Channel(std::move(stream.first), std::move(out)),
                                  std::move(files.first), settings.step_seconds, std::move(folder));
}

Worker::Worker(pid_t process, Channel channel, Descriptor files, double step_seconds,
               std::unique_ptr<WorkFolder> folder)
    : process_(process),
      channel_(std::move(channel)),
      files_(std::move(files)),
      step_seconds_(step_seconds),
      folder_(std::move(folder)) {}

int Worker::stop() {
  int status = 0;
  if (const pid_t process = std::exchange(process_, 0); process > 0) {
    kill(process, SIGKILL);  // a process that is already exiting keeps its own status
    while (waitpid(process, &status, 0) < 0 && errno == EINTR) continue;
  }
  return status;
}

void Worker::give(Frame request, const Descriptor& file) {
  DescriptorMessage::send(files_, file);
  channel_.post(std::move(request));
  since_heartbeat_ = {};
}

Error Worker::with_engine_log(const Error& error) const {
  if (!folder_) return error;
  const Result<FileBytes> log = FileBytes::open(folder_->path() / kEngineLog);
  return log.ok() ? error.with_log(log->text()) : error;
}

Result<std::optional<Frame>> Worker::collect() {
  const Result<void> sent = channel_.flush();
  Result<std::optional<Frame>> reply = channel_.read(INT64_MAX);
  if (!sent.ok() || !reply.ok()) {
    const int status = stop();
    const bool was_killed = WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL;
    const Error error =
        with_engine_log(device_failure("the runner's engine {}", describe_wait_status(status)));
    if (was_killed) return error.hint("the device may be out of memory").transient();
    return folder_ ? error : error.hint("if this repeats, please report it").transient();
  }
  if (*reply && (*reply)->kind == MessageKind::kHeartbeat) reply->reset(), since_heartbeat_ = {};
  if (*reply && (*reply)->kind == MessageKind::kFailure)
    return std::optional(failure_frame((*reply)->request, with_engine_log(failure_in(**reply))));
  if (*reply || since_heartbeat_.seconds() <= step_seconds_ + heartbeat_seconds(step_seconds_)) return reply;
  stop();
  return with_engine_log(device_failure("one load or inference took more than {:g} s", step_seconds_))
      .hint("if the device is just slow, raise --step-limit");
}

WorkerLink::WorkerLink(Descriptor stream, Descriptor files, double step_seconds, CacheLocation cache)
    : stream_(std::move(stream)),
      files_(std::move(files)),
      step_seconds_(step_seconds),
      cache_(std::move(cache)),
      channel_(duplicate(stream_), duplicate(stream_)) {}

std::optional<WorkerLink> WorkerLink::inherit(std::string_view list, const Path& cache_folder) {
  std::vector<int64_t> numbers;
  for (const std::string_view part : split(list, ',')) {
    if (const std::optional<int64_t> number = parse_number<int64_t>(part)) numbers.push_back(*number);
  }
  if (numbers.size() != 5) return std::nullopt;
  WorkerLink link(Descriptor(static_cast<int>(numbers[0])), Descriptor(static_cast<int>(numbers[1])),
                  static_cast<double>(numbers[2]) / 1000, {cache_folder, numbers[4]});
  link.channel_.post(reply_frame<Done>(numbers[3], Done{}));
  return link;
}

Error WorkerLink::exec_dynamic_runner(const ExecDynamic& request, uint64_t number) const {
  const Descriptor log(open(kEngineLog, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0600));
  for (const int stream : {STDOUT_FILENO, STDERR_FILENO}) dup2(log.get(), stream);
  for (const Descriptor* inherited : {&stream_, &files_}) fcntl(inherited->get(), F_SETFD, 0);
  std::vector<std::string> words = request.words;
  words.push_back(fmt::format("{},{},{},{},{}", stream_.get(), files_.get(),
                              std::llround(1000 * step_seconds_), number, cache_.max_bytes));
  words.push_back(cache_.folder);
  const int cause = replace_process(words);
  return device_failure("the dynamically linked runner does not start there: {}", std::strerror(cause))
      .hint("this back end needs Linux with glibc on the device");
}

void WorkerLink::heartbeat() {
  channel_.keep_alive(heartbeat_seconds(step_seconds_));
  (void)channel_.flush();
}

void WorkerLink::serve(const Answer& answer_request) {
  for (Result<Frame> request = channel_.await(); request.ok(); request = channel_.await()) {
    const Descriptor file = DescriptorMessage::receive(files_);
    const auto hand_over = [&](const ExecDynamic& r) -> Result<Done> {
      return exec_dynamic_runner(r, request->request);
    };
    channel_.post(request->kind == Requests::kind_of<ExecDynamic>() ? answer<ExecDynamic>(*request, hand_over)
                                                                    : answer_request(*request, file));
  }
  _exit(0);
}

std::string describe_wait_status(int status) {
  if (!WIFSIGNALED(status)) return fmt::format("exited with status {}", WEXITSTATUS(status));
  return fmt::format("was ended by signal {} ({})", WTERMSIG(status), strsignal(WTERMSIG(status)));
}

}  // namespace edgewise::runner
