// Windows bitmaps: a palette with 1, 4 or 8 bits, plain or run-length encoded, or colours in 16, 24 or 32.
#include <algorithm>
#include <array>
#include <bit>
#include <cstring>

#include "host/image/codecs.h"

namespace edgewise {
namespace {

class BmpReader {
 public:
  explicit BmpReader(std::span<const std::byte> file) : file_(file) {}

  Result<Image> read() {
    const bool is_old = header_bytes_ == 12;  // OS/2's header has sizes of 16 bits, and no compression
    const int64_t width = is_old ? number(18, 2) : static_cast<int32_t>(number(18, 4));
    const int64_t height = is_old ? number(20, 2) : static_cast<int32_t>(number(22, 4));
    const uint32_t method = is_old ? kPlain : number(30, 4);
    bits_ = number(is_old ? 24 : 28, 2);
    if (std::ssize(file_) < kHeaderStart + header_bytes_)
      return damaged_image("BMP", "its header is cut short");
    const bool has_palette = bits_ == 1 || bits_ == 4 || bits_ == 8,
               has_colours = bits_ == 16 || bits_ == 24 || bits_ == 32;
    const bool has_runs = (method == kRuns8 && bits_ == 8) || (method == kRuns4 && bits_ == 4);
    if (!has_runs && !(method == kPlain && has_palette) &&
        !((method == kPlain || method == kMasks) && has_colours))
      return invalid("is a BMP image of an unusual kind ({} bits, compression {})", bits_, method)
          .hint("save it as PNG");

    if (has_palette) read_palette(is_old ? 3 : 4);
    masks_ = method == kMasks ? Masks{number(54, 4), number(58, 4), number(62, 4)}
             : bits_ == 16    ? Masks{0x7c00, 0x3e0, 0x1f}
                              : Masks{0xff0000, 0xff00, 0xff};
    is_top_down_ = height < 0;
    image_ = EW_TRY(Image::blank(std::abs(height), width, 3));
    if (!(has_runs ? read_runs() : read_rows())) return damaged_image("BMP", "pixels are missing");
    return std::move(image_);
  }

 private:
  enum Method : uint32_t { kPlain, kRuns8, kRuns4, kMasks };
  using Masks = std::array<uint32_t, 3>;
  static constexpr int64_t kHeaderStart = 14;

  // 0 past the end.
  uint32_t number(int64_t at, int64_t bytes) const {
    uint32_t value = 0;
    if (at + bytes <= std::ssize(file_)) std::memcpy(&value, &file_[at], bytes);
    return value;
  }

  uint32_t value_in(int64_t start, int64_t index) const {
    if (bits_ >= 8) return number(start + index * bits_ / 8, bits_ / 8);
    return number(start + index * bits_ / 8, 1) >> (8 - bits_ - index * bits_ % 8) & ((1 << bits_) - 1);
  }

  void read_palette(int64_t entry_bytes) {
    palette_.resize(size_t{1} << bits_);
    int64_t at = kHeaderStart + header_bytes_;
    for (size_t i = 0; i < palette_.size() && at < pixels_start_; ++i, at += entry_bytes)
      palette_[i] = number(at, 3);
  }

  void put(int64_t x, int64_t y, uint32_t value) {
    if (x >= image_.width || y >= image_.height) return;
    const uint32_t colour = palette_.empty() ? value : palette_[value];
    uint8_t* pixel = image_.row(is_top_down_ ? y : image_.height - 1 - y) + 3 * x;
    for (const uint32_t mask : masks_) *pixel++ = mask ? uint64_t{colour & mask} * 255 / mask : 0;
  }

  bool read_rows() {
    const int64_t used = (image_.width * bits_ + 7) / 8, stride = (used + 3) / 4 * 4;
    if (pixels_start_ + (image_.height - 1) * stride + used > std::ssize(file_)) return false;
    for (int64_t y = 0; y < image_.height; ++y) {
      for (int64_t x = 0; x < image_.width; ++x) put(x, y, value_in(pixels_start_ + y * stride, x));
    }
    return true;
  }

  // Pairs of a count and what to repeat. After a count of 0 comes a move, or the length of a plain stretch.
  bool read_runs() {
    enum Escape : uint32_t { kEndOfRow, kEndOfImage, kMove };
    int64_t x = 0, y = 0;
    for (int64_t at = pixels_start_; at + 2 <= std::ssize(file_); at += 2) {
      const int64_t count = number(at, 1), code = number(at + 1, 1);
      if (count > 0) {
        for (int64_t i = 0; i < count; ++i) put(x++, y, value_in(at + 1, i % (8 / bits_)));
      } else if (code == kEndOfImage) {
        return true;
      } else if (code == kEndOfRow) {
        x = 0;
        ++y;
      } else if (code == kMove) {
        at += 2;
        x += number(at, 1);
        y += number(at + 1, 1);
      } else {
        for (int64_t i = 0; i < code; ++i) put(x++, y, value_in(at + 2, i));
        at += (code * bits_ + 15) / 16 * 2;
      }
    }
    return y >= image_.height;
  }

  std::span<const std::byte> file_;
  int64_t pixels_start_ = number(10, 4), header_bytes_ = number(kHeaderStart, 4), bits_ = 0;
  bool is_top_down_ = false;
  std::vector<uint32_t> palette_;
  Masks masks_{};
  Image image_;
};

}  // namespace

Result<Image> decode_bmp(std::span<const std::byte> file) { return BmpReader(file).read(); }

}  // namespace edgewise
