#pragma once

#include <cstddef>
#include <filesystem>
#include <memory>
#include <span>
#include <string_view>
#include <vector>

#include "base/descriptor.h"
#include "base/error.h"

namespace edgewise {

using Path = std::filesystem::path;
using Bytes = std::vector<std::byte>;

inline std::span<const std::byte> bytes_of(std::string_view text) { return std::as_bytes(std::span(text)); }
inline std::string_view text_of(std::span<const std::byte> bytes) {
  return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
}

// The read-only contents of a file, aligned for any element type. Copies share the contents.
class FileBytes {
 public:
  // Maps a regular file. Errors name the path. An empty file is not an error here.
  static Result<FileBytes> open(const Path& path);
  // Maps a file that is already open. Errors do not name the file.
  static Result<FileBytes> map(const Descriptor& file);
  static FileBytes copy_of(std::span<const std::byte> bytes);
  // Wraps bytes that are linked into the program. They must be aligned to kAlignment.
  static FileBytes of_static(std::span<const std::byte> bytes);

  std::span<const std::byte> bytes() const { return {storage_.get(), size_}; }
  std::string_view text() const { return text_of(bytes()); }
  // Shares the contents. The slice is only as aligned as `offset`.
  FileBytes slice(size_t offset, size_t size) const;
  // A pointer into the contents that keeps them alive. It must not be written through.
  std::shared_ptr<std::byte> share(size_t offset) const { return {storage_, storage_.get() + offset}; }
  // Prefaults the pages of `part`, which is faster than taking page faults.
  void populate(std::span<const std::byte> part) const;
  // Lets the system drop the pages of `part` from memory. A later read brings them back.
  void evict(std::span<const std::byte> part) const;
  // For a sequential reader that has just read `part`: evicts the pages before it, once per MiB, so that a
  // large file does not count as this process's memory.
  void evict_behind(std::span<const std::byte> part) const;

 private:
  void advise(std::span<const std::byte> part, int advice) const;

  std::shared_ptr<std::byte> storage_;
  size_t size_ = 0;
  bool mapped_ = false;
};

// ".jpg", in lower case.
std::string extension_of(const Path& path);

// Both are false on any error.
bool is_file(const Path& path);
bool is_folder(const Path& path);
// Empty if the folder cannot be read.
std::vector<std::string> names_in_folder(const Path& folder);

// Reads a file of /proc or /sys, whose size is not known in advance. Empty if the file is missing.
std::string read_system_file(const Path& path);

// A disposable file is not synced to the disk, so after a power cut it may hold anything.
enum class Durability { kDurable, kDisposable };

// Writes a file atomically, creating its folder if needed.
Result<void> write_file(const Path& path, std::span<const std::span<const std::byte>> parts,
                        Durability durability);
inline Result<void> write_file(const Path& path, std::span<const std::byte> contents) {
  return write_file(path, {&contents, 1}, Durability::kDurable);
}
inline Result<void> write_file(const Path& path, std::string_view text) {
  return write_file(path, bytes_of(text));
}

// Whether this is the name of one of write_file()'s temporary files.
bool is_partial_file(const Path& path);

// Fails if `output` is one of `inputs`, under any name.
Result<void> refuse_overwrite(const Path& output, std::span<const Path> inputs);

}  // namespace edgewise
