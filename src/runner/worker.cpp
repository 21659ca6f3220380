#include "runner/worker.h"

#include <malloc.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <cstring>

#include "runner/engine.h"

namespace edgewise::runner {
namespace {

Error cannot_start() { return device_failure("the device cannot start a process: {}", std::strerror(errno)); }

Result<std::pair<Descriptor, Descriptor>> socket_pair(int type) {
  int ends[2];
  if (socketpair(AF_UNIX, type | SOCK_CLOEXEC, 0, ends) != 0) return cannot_start();
  return std::pair(Descriptor(ends[0]), Descriptor(ends[1]));
}

// A datagram of one byte, with an open file or without.
class FileLetter {
 public:
  static void send(const Descriptor& socket, const Descriptor& file) {
    FileLetter letter;
    cmsghdr* enclosure = CMSG_FIRSTHDR(&letter.message_);
    *enclosure = {.cmsg_len = CMSG_LEN(sizeof(int)), .cmsg_level = SOL_SOCKET, .cmsg_type = SCM_RIGHTS};
    const int number = file.get();
    std::memcpy(CMSG_DATA(enclosure), &number, sizeof number);
    if (!file.is_open()) letter.message_.msg_controllen = 0;
    sendmsg(socket.get(), &letter.message_, MSG_NOSIGNAL);  // a dead worker shows on its channel
  }

  static Descriptor receive(const Descriptor& socket) {
    FileLetter letter;
    int number = -1;
    if (recvmsg(socket.get(), &letter.message_, MSG_DONTWAIT) > 0 && letter.message_.msg_controllen > 0)
      std::memcpy(&number, CMSG_DATA(CMSG_FIRSTHDR(&letter.message_)), sizeof number);
    return Descriptor(number);
  }

 private:
  char byte_ = 0;
  iovec body_{&byte_, 1};
  alignas(cmsghdr) char control_[CMSG_SPACE(sizeof(int))]{};
  msghdr message_{
      .msg_iov = &body_, .msg_iovlen = 1, .msg_control = control_, .msg_controllen = sizeof control_};
};

// Never returns, so it never runs the destructors of what it shares with its parent.
[[noreturn]] void work(pid_t parent, const Descriptor& stream, const Descriptor& files,
                       const CachePlace& cache, std::atomic<uint32_t>& pulses) {
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  if (getppid() != parent) _exit(0);
  // The host's link and the store's files must not outlive their use.
  constexpr int kMostDescriptors = 1024;
  for (int number = 0; number < kMostDescriptors; ++number) {
    if (number != STDERR_FILENO && number != stream.get() && number != files.get()) close(number);
  }
  Channel channel(Descriptor(dup(stream.get())), Descriptor(dup(stream.get())));
  Engine engine(cache, [&] { pulses.fetch_add(1, std::memory_order_relaxed); });
  for (Result<Frame> request = channel.await(); request.ok(); request = channel.await())
    channel.post(engine.reply_to(*request, FileLetter::receive(files)));
  _exit(0);
}

}  // namespace

Result<std::unique_ptr<Worker>> Worker::start(const CachePlace& cache) {
  std::pair<Descriptor, Descriptor> stream = EW_TRY(socket_pair(SOCK_STREAM));
  std::pair<Descriptor, Descriptor> files = EW_TRY(socket_pair(SOCK_DGRAM));
  using Counter = std::atomic<uint32_t>;
  void* page = mmap(nullptr, sizeof(Counter), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  if (page == MAP_FAILED) return cannot_start();
  const std::shared_ptr<Counter> pulses(new (page) Counter(0), [](Counter* p) { munmap(p, sizeof *p); });
#if defined(__GLIBC__)
  malloc_trim(0);  // or what earlier messages left on the heap would count as the engine's
#endif
  const pid_t parent = getpid(), process = fork();
  if (process < 0) return cannot_start();
  if (process == 0) work(parent, stream.second, files.second, cache, *pulses);
  Descriptor out(dup(stream.first.get()));
  return std::make_unique<Worker>(process, Channel(std::move(stream.first), std::move(out)),
                                  std::move(files.first), pulses);
}

Worker::Worker(pid_t process, Channel channel, Descriptor files,
               std::shared_ptr<std::atomic<uint32_t>> pulses)
    : process_(process), channel_(std::move(channel)), files_(std::move(files)), pulses_(std::move(pulses)) {}

int Worker::stop() {
  int status = 0;
  if (const pid_t process = std::exchange(process_, 0); process > 0) {
    kill(process, SIGKILL);  // one that is ending already keeps its own status
    while (waitpid(process, &status, 0) < 0 && errno == EINTR) continue;
  }
  return status;
}

void Worker::give(Frame request, const Descriptor& file) {
  FileLetter::send(files_, file);
  channel_.post(std::move(request));
  since_pulse_ = {};
}

Result<std::optional<Frame>> Worker::collect(double step_seconds) {
  const Result<void> sent = channel_.flush();
  Result<std::optional<Frame>> reply = channel_.read(INT64_MAX);
  if (!sent.ok() || !reply.ok()) {
    const int status = stop();
    const bool was_killed = WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL;
    return device_failure("the runner's engine {}", describe_ending(status))
        .hint("{}", was_killed ? "the device may be out of memory" : "if this repeats, please report it")
        .transient();
  }
  if (const uint32_t pulses = *pulses_; std::exchange(pulses_seen_, pulses) != pulses) since_pulse_ = {};
  if (*reply || since_pulse_.seconds() <= step_seconds) return reply;
  stop();
  return device_failure("one load or inference took more than {:g} s", step_seconds)
      .hint("if the device is just slow, raise --step-limit");
}

std::string describe_ending(int status) {
  if (!WIFSIGNALED(status)) return fmt::format("exited with status {}", WEXITSTATUS(status));
  return fmt::format("was ended by signal {} ({})", WTERMSIG(status), strsignal(WTERMSIG(status)));
}

}  // namespace edgewise::runner
