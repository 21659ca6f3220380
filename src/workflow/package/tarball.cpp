// libarchive would do this too, but loading it and its own libraries would slow the start of every command.
#include "workflow/package/tarball.h"

#include <zlib.h>

#include <array>
#include <chrono>
#include <numeric>

#include "base/environment.h"
#include "base/text.h"

namespace edgewise::package {
namespace {

constexpr size_t kTarBlock = 512;

class Gzip {
 public:
  Gzip() {
    constexpr int kWithGzipHeader = 16;
    // Weights hardly shrink, however long it tries.
    if (deflateInit2(&stream_, Z_BEST_SPEED, Z_DEFLATED, MAX_WBITS + kWithGzipHeader, 8,
                     Z_DEFAULT_STRATEGY) != Z_OK)
      throw std::bad_alloc();
  }
  Gzip(const Gzip&) = delete;
  Gzip& operator=(const Gzip&) = delete;
  ~Gzip() { deflateEnd(&stream_); }

  void add(std::span<const std::byte> bytes, int flush = Z_NO_FLUSH) {
    std::array<std::byte, 1 << 16> room;
    stream_.next_in = reinterpret_cast<const Bytef*>(bytes.data());
    size_t left = bytes.size();
    do {
      const uInt given = stream_.avail_in = std::min<size_t>(left, 1 << 30);
      stream_.next_out = reinterpret_cast<Bytef*>(room.data());
      stream_.avail_out = room.size();
      deflate(&stream_, flush);
      left -= given - stream_.avail_in;
      compressed_.insert(compressed_.end(), room.begin(), room.end() - stream_.avail_out);
    } while (left > 0 || stream_.avail_out == 0);
  }

  Bytes finish() {
    add({}, Z_FINISH);
    return std::move(compressed_);
  }

 private:
  z_stream stream_{};
  Bytes compressed_;
};

// Since 1970.
Result<std::chrono::nanoseconds> archive_date() {
  const std::chrono::nanoseconds now = std::chrono::system_clock::now().time_since_epoch();
  const char* text = environment_value("SOURCE_DATE_EPOCH");
  if (!text) return now;
  const std::chrono::seconds fixed(parse_number<int64_t>(text).value_or(-1));
  if (fixed.count() < 0)
    return invalid("SOURCE_DATE_EPOCH: '{}' is not a number of seconds since 1970", text);
  return fixed <= std::chrono::floor<std::chrono::seconds>(now) ? fixed : now;
}

// POSIX's ustar.
std::string tar_header(char type, const Path& path, size_t size, int64_t seconds) {
  std::string header(kTarBlock, '\0');
  const auto put = [&](size_t offset, const std::string& text) { header.replace(offset, text.size(), text); };
  const auto put_number = [&](size_t offset, int digits, uint64_t n) {
    put(offset, fmt::format("{:0{}o}", n, digits));
  };
  put(0, path.filename());
  put_number(100, 7, 0644);
  put_number(108, 7, 0);  // the owner
  put_number(116, 7, 0);  // the group
  put_number(124, 11, size);
  put_number(136, 11, seconds);
  put(148, std::string(8, ' ') + type);  // the checksum as it is summed
  put(257, "ustar");
  put(263, "00");
  put(345, path.parent_path());
  put_number(148, 7, std::accumulate(header.begin(), header.end(), 0U, [](unsigned sum, unsigned char c) {
               return sum + c;
             }));
  return header;
}

}  // namespace

Result<Bytes> tarball(const std::string& folder, const Files& files) {
  static constexpr std::array<std::byte, 2 * kTarBlock> kZeros{};
  const int64_t date = EW_TRY(archive_date()).count(), seconds = date / std::nano::den;
  Gzip gzip;
  const auto add_entry = [&](char type, const Path& path, std::span<const std::byte> contents) {
    gzip.add(bytes_of(tar_header(type, path, contents.size(), seconds)));
    gzip.add(contents);
    gzip.add(std::span(kZeros).first(-contents.size() % kTarBlock));
  };
  // In whole seconds, a file could seem older than a build that ended just before it was made. A record of
  // the pax format gives the rest, and starts with its own length, which has two digits.
  const std::string field = fmt::format(" mtime={}.{:09}\n", seconds, date % std::nano::den);
  const std::string record = std::to_string(field.size() + 2) + field;
  for (const auto& [path, file] : files) {
    if (date % std::nano::den != 0) add_entry('x', Path(folder) / "PaxHeader", bytes_of(record));
    add_entry('0', Path(folder) / path, file.bytes());
  }
  gzip.add(kZeros);
  return gzip.finish();
}

}  // namespace edgewise::package
