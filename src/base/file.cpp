#include "base/file.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cerrno>
#include <chrono>
#include <cstdio>
#include <cstring>

#include "base/private_files.h"
#include "base/signals.h"
#include "base/tensor.h"
#include "base/text.h"

namespace edgewise {
namespace {

Error cannot_write(const Path& path, std::string_view cause) {
  return invalid("{}: cannot write: {}", path.string(), cause)
      .hint("choose a place that is writable and has room");
}

Result<void> write_atomically(const Path& path, std::span<const std::span<const std::byte>> parts,
                              Durability durability, bool is_private) {
  std::error_code error;
  // Renaming over a device such as /dev/null would replace the device.
  if (std::filesystem::exists(path, error) && !std::filesystem::is_regular_file(path, error)) {
    return invalid("{}: exists and is not a regular file", path.string()).hint("choose another name");
  }
  error.clear();
  if (is_private) {
    error = create_private_folders(path.parent_path());
  } else if (path.has_parent_path()) {
    std::filesystem::create_directories(path.parent_path(), error);
  }
  if (error) return cannot_write(path, error.message());

  const DeferredSignals deferred;  // so that a partial file is first finished or removed
  // Processes in two containers may share a folder and a pid, so the time is in the name too.
  static std::atomic<int> serial = 0;
  const auto now = std::chrono::system_clock::now().time_since_epoch().count();
  const Path partial =
      path.parent_path() / fmt::format(".edgewise-{}-{}-{:x}.partial", getpid(), serial++, now);
  const Descriptor file(
      ::open(partial.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, is_private ? 0600 : 0666));
  const auto write = [&](std::span<const std::byte> part) { return file.write_all(part); };
  if (file.is_open() && std::all_of(parts.begin(), parts.end(), write) &&
      (durability == Durability::kDisposable || fdatasync(file.get()) == 0) &&
      rename(partial.c_str(), path.c_str()) == 0) {
    return {};
  }
  const int cause = errno;
  unlink(partial.c_str());
  return cannot_write(path, std::strerror(cause));
}

}  // namespace

Result<FileBytes> FileBytes::open(const Path& path) {
  // Without O_NONBLOCK, opening a named pipe would wait for a writer.
  const Descriptor file(::open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
  struct stat status {};
  if (!file.is_open() || fstat(file.get(), &status) != 0) {
    if (errno == ENOENT) return invalid("{}: no such file", path.string()).hint("check the path");
    return invalid("{}: cannot read: {}", path.string(), std::strerror(errno))
        .hint("check the path and its permissions");
  }
  if (!S_ISREG(status.st_mode)) {
    return invalid("{}: is {}", path.string(), S_ISDIR(status.st_mode) ? "a folder" : "not a regular file")
        .hint("name a file");
  }
  return map(file).within("{}", path.string());
}

Result<FileBytes> FileBytes::map(const Descriptor& file) {
  struct stat status {};
  if (fstat(file.get(), &status) != 0) return invalid("cannot read: {}", std::strerror(errno));
  if (status.st_size > PTRDIFF_MAX) return invalid("is too large for a 32-bit program");
  FileBytes result;
  result.size_ = status.st_size;
  if (result.size_ == 0) return result;
  void* pages = mmap(nullptr, result.size_, PROT_READ, MAP_PRIVATE, file.get(), 0);
  if (pages == MAP_FAILED) return invalid("cannot map: {}", std::strerror(errno));
  result.storage_ = {static_cast<std::byte*>(pages),
                     [size = result.size_](std::byte* p) { munmap(p, size); }};
  result.mapped_ = true;
  return result;
}

FileBytes FileBytes::copy_of(std::span<const std::byte> bytes) {
  FileBytes result;
  result.size_ = bytes.size();
  result.storage_ = allocate(std::ssize(bytes));
  if (!bytes.empty()) std::memcpy(result.storage_.get(), bytes.data(), bytes.size());
  return result;
}

FileBytes FileBytes::of_static(std::span<const std::byte> bytes) {
  FileBytes result;
  result.size_ = bytes.size();
  result.storage_ = {const_cast<std::byte*>(bytes.data()), [](std::byte* /*unowned*/) {}};
  return result;
}

FileBytes FileBytes::slice(size_t offset, size_t size) const {
  FileBytes result;
  result.size_ = size;
  result.storage_ = share(offset);
  return result;
}

void FileBytes::populate(std::span<const std::byte> part) const { advise(part, MADV_POPULATE_READ); }
void FileBytes::evict(std::span<const std::byte> part) const { advise(part, MADV_DONTNEED); }

void FileBytes::evict_behind(std::span<const std::byte> part) const {
  constexpr int64_t kWindow = 1 << 20;
  const int64_t start = part.data() - storage_.get(), end = start + std::ssize(part);
  if (start / kWindow != end / kWindow) evict(bytes().first(end / kWindow * kWindow));
}

void FileBytes::advise(std::span<const std::byte> part, int advice) const {
  const std::less<> before;
  if (!mapped_ || before(part.data(), storage_.get()) || !before(part.data(), storage_.get() + size_)) return;
  const int64_t page = sysconf(_SC_PAGESIZE);
  const int64_t offset = part.data() - storage_.get();
  madvise(storage_.get() + offset / page * page, offset % page + part.size(), advice);
}

std::string extension_of(const Path& path) { return lower_case(path.extension().native()); }

bool is_file(const Path& path) {
  std::error_code unknown;
  return std::filesystem::is_regular_file(path, unknown);
}

bool is_folder(const Path& path) {
  std::error_code unknown;
  return std::filesystem::is_directory(path, unknown);
}

std::vector<std::string> names_in_folder(const Path& folder) {
  std::vector<std::string> names;
  std::error_code error;
  for (std::filesystem::directory_iterator entry(folder, error), end; !error && entry != end;
       entry.increment(error))
    names.push_back(entry->path().filename());
  return names;
}

std::string read_system_file(const Path& path) {
  std::string text;
  if (std::FILE* file = std::fopen(path.c_str(), "re")) {
    char block[4096];
    while (const size_t count = std::fread(block, 1, sizeof block, file)) text.append(block, count);
    std::fclose(file);
  }
  return text;
}

bool is_partial_file(const Path& path) {
  return path.filename().string().starts_with(".edgewise-") && path.extension() == ".partial";
}

Result<void> write_file(const Path& path, std::span<const std::span<const std::byte>> parts,
                        Durability durability) {
  return write_atomically(path, parts, durability, /*is_private=*/false);
}

Result<void> write_private_file(const Path& path, std::span<const std::span<const std::byte>> parts,
                                Durability durability) {
  return write_atomically(path, parts, durability, /*is_private=*/true);
}

Result<void> refuse_overwrite(const Path& output, std::span<const Path> inputs) {
  std::error_code missing;
  // "new/../model.onnx" names nothing yet, but will name the model once its folder is made.
  const Path resolved =
      std::filesystem::weakly_canonical(std::filesystem::absolute(output, missing), missing);
  for (const Path& input : inputs) {
    if (std::filesystem::equivalent(resolved, input, missing)) {
      return invalid("{}: writing here would overwrite the input {}", output.string(), input.string())
          .hint("choose another output name");
    }
  }
  return {};
}

}  // namespace edgewise
