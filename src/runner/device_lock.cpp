#include "runner/device_lock.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <cstring>

#include "base/environment.h"

namespace edgewise::runner {
namespace {

constexpr int64_t kSlotBytes = 256, kGate = 0, kSlots = 64;

using Label = std::array<char, kSlotBytes>;

Label label(const std::string& holder) {
  Label text{};
  holder.copy(text.data(), text.size() - 1);
  return text;
}

// Anyone can write to these folders, so the file may be a malicious link to another file.
Descriptor open_shared_file(const char* path) {
  constexpr int kFlags = O_RDWR | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC;
  if (const Descriptor made(open(path, kFlags | O_CREAT | O_EXCL, 0666)); made.is_open())
    fchmod(made.get(), 0666);
  Descriptor file(open(path, kFlags));
  struct stat status {};
  const bool is_plain = fstat(file.get(), &status) == 0 && S_ISREG(status.st_mode) && status.st_nlink == 1;
  return is_plain ? std::move(file) : Descriptor();
}

Result<Descriptor> open_lock_file() {
  std::vector<const char*> paths = {"/tmp/edgewise.lock", "/var/tmp/edgewise.lock", "/dev/shm/edgewise.lock"};
  // Newer Android has a /tmp too, which not every account can use.
  paths.insert(access("/data/local/tmp", W_OK) == 0 ? paths.begin() : paths.end(),
               "/data/local/tmp/edgewise.lock");
  if (const char* chosen = environment_value("EDGEWISE_LOCK")) paths = {chosen};
  for (const char* path : paths) {
    if (Descriptor file = open_shared_file(path); file.is_open()) return file;
  }
  return device_failure("cannot open the device's lock, {}", paths[0])
      .hint("set EDGEWISE_LOCK on the device to a file that all its users can write");
}

struct flock slots(int type, int64_t first, int64_t count) {
  struct flock range {};
  range.l_type = static_cast<short>(type);
  range.l_whence = SEEK_SET;
  range.l_start = first * kSlotBytes;
  range.l_len = count * kSlotBytes;
  return range;
}

}  // namespace

Result<bool> DeviceLock::take_slots(int64_t first, int64_t count, const std::string& holder) const {
  struct flock range = slots(F_WRLCK, first, count);
  if (fcntl(file_.get(), F_SETLK, &range) != 0) {
    if (errno == EAGAIN || errno == EACCES) return false;
    return device_failure("cannot lock the device: {}", std::strerror(errno));
  }
  // On a full disk the lock still holds, without the holder's name.
  [[maybe_unused]] const ssize_t count_written =
      pwrite(file_.get(), label(holder).data(), kSlotBytes, range.l_start);
  return true;
}

std::string DeviceLock::blocker(int64_t first, int64_t count, const std::string& holder) const {
  struct flock range = slots(F_WRLCK, first, count);
  if (fcntl(file_.get(), F_GETLK, &range) != 0 || range.l_type == F_UNLCK) return "";
  Label name{};
  if (pread(file_.get(), name.data(), name.size() - 1, range.l_start) <= 0 || name[0] == 0)
    return fmt::format("process {} of the device", range.l_pid);
  if (name != label(holder) || range.l_pid <= 0) return name.data();
  // The holder is this host's earlier runner, which hangs or has not noticed that its link is gone.
  kill(range.l_pid, SIGKILL);
  return "";
}

Result<Lease> DeviceLock::try_to_take(const Lock& request) {
  if (request.need == LeaseMode::kNothing) return Lease{.is_granted = true};
  const bool is_exclusive = request.need == LeaseMode::kAll;
  if (!file_.is_open()) file_ = EW_TRY(open_lock_file());
  const std::string& holder = request.holder;
  const std::string at_gate = blocker(kGate, 1, holder), inside = blocker(1, kSlots, holder);
  if (EW_TRY(take_slots(kGate, 1, holder))) {
    for (int64_t slot = 1; slot <= (is_exclusive ? 1 : kSlots); ++slot) {
      if (!EW_TRY(take_slots(slot, is_exclusive ? kSlots : 1, holder))) continue;
      struct flock gate = slots(F_UNLCK, kGate, 1);
      fcntl(file_.get(), F_SETLK, &gate);
      return Lease{.is_granted = true};
    }
  }
  return Lease{.holder = inside.empty() ? at_gate : inside};
}

}  // namespace edgewise::runner
