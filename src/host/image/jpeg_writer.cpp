#include <csetjmp>
#include <cstdio>
#include <cstdlib>

// This needs <cstdio> first.
#include <jpeglib.h>

#include "host/image/image.h"

namespace edgewise {
namespace {

class JpegEncoder {
 public:
  JpegEncoder() {
    info_.err = jpeg_std_error(&errors_);
    info_.client_data = this;
    errors_.error_exit = [](j_common_ptr info) {
      std::longjmp(static_cast<JpegEncoder*>(info->client_data)->escape_, 1);
    };
  }
  JpegEncoder(const JpegEncoder&) = delete;
  JpegEncoder& operator=(const JpegEncoder&) = delete;
  ~JpegEncoder() {
    jpeg_destroy_compress(&info_);
    std::free(bytes_);
  }

  // libjpeg leaves this function by longjmp, so nothing in it may have a destructor.
  bool encode(const Image& image, int quality) {
    if (setjmp(escape_)) return false;
    jpeg_create_compress(&info_);
    jpeg_mem_dest(&info_, &bytes_, &size_);
    info_.image_width = image.width;
    info_.image_height = image.height;
    info_.input_components = static_cast<int>(image.channels);
    info_.in_color_space = image.channels == 1 ? JCS_GRAYSCALE : JCS_RGB;
    jpeg_set_defaults(&info_);
    jpeg_set_quality(&info_, quality, TRUE);
    if (quality == 100) info_.comp_info[0].h_samp_factor = info_.comp_info[0].v_samp_factor = 1;
    info_.optimize_coding = TRUE;
    jpeg_start_compress(&info_, TRUE);
    for (int64_t y = 0; y < image.height; ++y) {
      auto* row = const_cast<uint8_t*>(image.row(y));
      jpeg_write_scanlines(&info_, &row, 1);
    }
    jpeg_finish_compress(&info_);
    return true;
  }

  std::span<const std::byte> bytes() const { return std::as_bytes(std::span(bytes_, size_)); }

 private:
  jpeg_compress_struct info_{};
  jpeg_error_mgr errors_{};
  std::jmp_buf escape_{};
  unsigned char* bytes_ = nullptr;
  unsigned long size_ = 0;
};

}  // namespace

Result<std::vector<std::byte>> encode_jpeg(const Image& image, int quality) {
  if (image.is_16_bit()) return encode_jpeg(with_8_bits(image), quality);
  JpegEncoder encoder;
  if (!encoder.encode(image, quality)) return invalid("the image cannot be encoded as JPEG");
  return std::vector(encoder.bytes().begin(), encoder.bytes().end());
}

}  // namespace edgewise
