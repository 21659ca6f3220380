#include "host/gzip.h"

#include <zlib.h>

#include <algorithm>
#include <memory>

#include "base/file.h"

namespace edgewise {

bool is_gzip(std::span<const std::byte> file) { return text_of(file).starts_with("\x1f\x8b"); }

Result<std::vector<std::byte>> gunzip(std::span<const std::byte> file, int64_t limit) {
  constexpr int kGzipWindow = MAX_WBITS + 16;
  constexpr int64_t kStep = 1 << 20;
  constexpr int64_t kBestDeflateRatio = 1032;

  z_stream stream{};
  if (inflateInit2(&stream, kGzipWindow) != Z_OK) return invalid("too little memory to unpack it");
  const std::unique_ptr<z_stream, decltype(&inflateEnd)> cleanup(&stream, inflateEnd);
  std::vector<std::byte> contents;
  contents.reserve(std::min(limit, std::ssize(file) * kBestDeflateRatio));

  while (std::ssize(contents) < limit) {
    const int64_t done = std::ssize(contents);
    contents.resize(std::min(done + kStep, limit));
    stream.next_in = reinterpret_cast<const Bytef*>(file.data());
    stream.avail_in = std::min(std::ssize(file), kStep);
    stream.next_out = reinterpret_cast<Bytef*>(contents.data() + done);
    stream.avail_out = contents.size() - done;
    const int status = inflate(&stream, Z_NO_FLUSH);
    contents.resize(contents.size() - stream.avail_out);
    file = file.subspan(reinterpret_cast<const std::byte*>(stream.next_in) - file.data());

    if (status == Z_STREAM_END) {
      if (!is_gzip(file)) break;
      inflateReset(&stream);  // parallel compressors write several members
    } else if (status != Z_OK) {
      return invalid("the gzip data is {}", status == Z_BUF_ERROR ? "truncated" : "damaged")
          .hint("copy or download it again");
    }
  }
  return contents;
}

}  // namespace edgewise
