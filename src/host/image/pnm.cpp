// Netpbm's P1 to P6: bitmaps, gray and colour, as text and then as bytes.
#include <charconv>
#include <cmath>

#include "base/file.h"
#include "host/image/codecs.h"

namespace edgewise {
namespace {

class PnmReader {
 public:
  explicit PnmReader(std::string_view file) : kind_(file[1] - '0'), rest_(file.substr(2)) {}

  Result<Image> read() {
    const bool is_bitmap = kind_ % 3 == 1;
    const int64_t width = EW_TRY(number()), height = EW_TRY(number());
    const int64_t white = is_bitmap ? 1 : EW_TRY(number());
    if (white < 1 || white > 65535) return damaged_image("PNM", "its largest value is not from 1 to 65535");
    Image image = EW_TRY(Image::blank(height, width, kind_ % 3 == 0 ? 3 : 1, std::max<int>(white, 255)));
    const int64_t length = width * image.channels;
    const int64_t bits = is_bitmap ? 1 : white < 256 ? 8 : 16, stride = (length * bits + 7) / 8;
    if (kind_ > 3 && std::ssize(rest_) < 1 + height * stride)
      return damaged_image("PNM", "pixels are missing");

    std::vector<uint16_t> scaled(white + 1);
    for (int64_t value = 0; value <= white; ++value)
      scaled[is_bitmap ? 1 - value : value] = std::lrint(static_cast<double>(value) / white * image.white);
    for (int64_t y = 0; y < height; ++y) {
      for (int64_t i = 0; i < length; ++i) {
        const int64_t value = kind_ > 3 ? stored(1 + y * stride, i, bits) : EW_TRY(number(is_bitmap));
        image.set(y * length + i, scaled[std::min(value, white)]);
      }
    }
    return image;
  }

 private:
  // A bitmap's digits need nothing between them.
  Result<int64_t> number(bool is_one_digit = false) {
    while (!rest_.empty() && (rest_[0] <= ' ' || rest_[0] == '#'))
      rest_.remove_prefix(rest_[0] == '#' ? std::min(rest_.find_first_of("\r\n"), rest_.size()) : 1);
    const std::string_view digits = rest_.substr(0, is_one_digit ? 1 : rest_.size());
    uint32_t value = 0;
    const auto [end, error] = std::from_chars(digits.data(), digits.data() + digits.size(), value);
    if (error != std::errc()) return damaged_image("PNM", "a number is missing");
    rest_.remove_prefix(end - rest_.data());
    return int64_t{value};
  }

  int64_t stored(int64_t row_start, int64_t index, int64_t bits) const {
    const auto* at = reinterpret_cast<const uint8_t*>(&rest_[row_start + index * bits / 8]);
    return bits == 1 ? *at >> (7 - index % 8) & 1 : bits == 8 ? *at : at[0] << 8 | at[1];
  }

  int kind_;
  std::string_view rest_;
};

}  // namespace

Result<Image> decode_pnm(std::span<const std::byte> file) { return PnmReader(text_of(file)).read(); }

}  // namespace edgewise
