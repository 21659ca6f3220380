#pragma once

#include <cstddef>
#include <initializer_list>
#include <span>
#include <utility>

#include "base/error.h"

namespace edgewise {

// Owns a file descriptor.
class Descriptor {
 public:
  Descriptor() = default;
  explicit Descriptor(int descriptor) : descriptor_(descriptor) {}
  Descriptor(Descriptor&& other) noexcept : descriptor_(std::exchange(other.descriptor_, -1)) {}
  Descriptor& operator=(Descriptor&& other) noexcept {
    std::swap(descriptor_, other.descriptor_);
    return *this;
  }
  ~Descriptor();

  int get() const { return descriptor_; }
  bool is_open() const { return descriptor_ >= 0; }

  // Makes reads and writes return at once where they would wait.
  void never_block() const;

  // Both return false on failure, with errno set. errno is 0 if the stream ended first.
  [[nodiscard]] bool write_all(std::span<const std::byte> bytes) const;
  [[nodiscard]] bool read_all(std::span<std::byte> bytes) const;

 private:
  int descriptor_ = -1;
};

// Both ends are close-on-exec.
struct Pipe {
  Descriptor reader, writer;

  static Result<Pipe> open();
};

// Closes every other descriptor, in a process that has just been forked.
void close_all_but(std::initializer_list<int> kept);

}  // namespace edgewise
