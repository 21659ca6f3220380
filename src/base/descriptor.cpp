#include "base/descriptor.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstring>

namespace edgewise {
namespace {

template <class Byte, class Transfer>
bool transfer_all(int descriptor, std::span<Byte> bytes, Transfer transfer) {
  while (!bytes.empty()) {
    errno = 0;
    const ssize_t done = transfer(descriptor, bytes.data(), bytes.size());
    if (done > 0) {
      bytes = bytes.subspan(done);
    } else if (errno != EINTR) {
      return false;
    }
  }
  return true;
}

}  // namespace

Descriptor::~Descriptor() {
  if (is_open()) close(descriptor_);
}

void Descriptor::never_block() const {
  fcntl(descriptor_, F_SETFL, fcntl(descriptor_, F_GETFL) | O_NONBLOCK);
}

bool Descriptor::write_all(std::span<const std::byte> bytes) const {
  return transfer_all(descriptor_, bytes, write);
}

bool Descriptor::read_all(std::span<std::byte> bytes) const { return transfer_all(descriptor_, bytes, read); }

Result<Pipe> Pipe::open() {
  int ends[2];
  if (pipe2(ends, O_CLOEXEC) != 0) return device_failure("cannot make a pipe: {}", std::strerror(errno));
  return Pipe{Descriptor(ends[0]), Descriptor(ends[1])};
}

void close_all_but(std::initializer_list<int> kept) {
  constexpr int kMaxDescriptors = 1024;
  for (int number = 0; number < kMaxDescriptors; ++number) {
    if (std::find(kept.begin(), kept.end(), number) == kept.end()) close(number);
  }
}

}  // namespace edgewise
