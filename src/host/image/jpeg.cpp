// libjpeg's defaults (the exact integer transform, smooth upsampling) give the pixels that Pillow gives.
#include <csetjmp>
#include <cstdio>

// These need <cstdio> first.
#include <jerror.h>
#include <jpeglib.h>

#include "base/file.h"
#include "host/image/codecs.h"

namespace edgewise {
namespace {

// Each scan of a progressive file is a pass over the whole image, and real files have about ten.
constexpr int kMaxJpegScans = 500;

// Files hold CMYK as Adobe's programs write it, with 255 for no ink. No colour profile is applied.
void cmyk_to_rgb(Image& image) {
  const int64_t count = image.height * image.width;
  for (int64_t i = 0; i < count; ++i) {
    const int white = image.pixels[4 * i + 3];
    for (int64_t c = 0; c < 3; ++c) image.pixels[3 * i + c] = (image.pixels[4 * i + c] * white + 127) / 255;
  }
  image.channels = 3;
  image.pixels.resize(3 * count);
}

class JpegDecoder {
 public:
  JpegDecoder() {
    info_.err = jpeg_std_error(&errors_);
    info_.client_data = this;
    errors_.error_exit = fail;
    errors_.emit_message = on_message;
    progress_.progress_monitor = limit_scans;
  }
  JpegDecoder(const JpegDecoder&) = delete;
  JpegDecoder& operator=(const JpegDecoder&) = delete;
  ~JpegDecoder() { jpeg_destroy_decompress(&info_); }

  Result<Image> decode(std::span<const std::byte> file) {
    if (!read_header(file)) return failure();
    if (info_.out_color_space == JCS_UNKNOWN)
      return invalid("is a JPEG image in an unknown colour space").hint("convert it to RGB");
    Image image = EW_TRY(Image::blank(info_.image_height, info_.image_width, info_.num_components));
    image.orientation = orientation();
    if (!read_pixels(image)) return failure();
    if (info_.out_color_space == JCS_CMYK) cmyk_to_rgb(image);
    return image;
  }

 private:
  int orientation() const {
    constexpr std::string_view kExif("Exif\0\0", 6);
    for (jpeg_saved_marker_ptr marker = info_.marker_list; marker; marker = marker->next) {
      const std::span<const uint8_t> data(marker->data, marker->data_length);
      if (text_of(std::as_bytes(data)).starts_with(kExif))
        return exif_orientation(data.subspan(kExif.size()));
    }
    return 1;
  }

  // libjpeg leaves the next two functions by longjmp, so nothing in them may have a destructor.
  bool read_header(std::span<const std::byte> file) {
    if (setjmp(escape_)) return false;
    jpeg_create_decompress(&info_);
    info_.progress = &progress_;
    jpeg_mem_src(&info_, reinterpret_cast<const unsigned char*>(file.data()), file.size());
    jpeg_save_markers(&info_, JPEG_APP0 + 1, 0xffff);
    jpeg_read_header(&info_, TRUE);
    return true;
  }
  bool read_pixels(Image& image) {
    if (setjmp(escape_)) return false;
    jpeg_start_decompress(&info_);
    while (info_.output_scanline < info_.output_height) {
      JSAMPROW row = image.row(info_.output_scanline);
      jpeg_read_scanlines(&info_, &row, 1);
    }
    return true;
  }

  Error failure() {
    if (info_.input_scan_number > kMaxJpegScans) {
      return invalid("is a JPEG image of more than {} scans", kMaxJpegScans).hint("save it again");
    }
    char cause[JMSG_LENGTH_MAX];
    errors_.format_message(reinterpret_cast<j_common_ptr>(&info_), cause);
    return damaged_image("JPEG", cause);
  }

  static JpegDecoder& owner(j_common_ptr info) { return *static_cast<JpegDecoder*>(info->client_data); }
  [[noreturn]] static void fail(j_common_ptr info) { std::longjmp(owner(info).escape_, 1); }

  // libjpeg only warns of lost data, and paints gray in its place. The warnings let through lose none.
  static void on_message(j_common_ptr info, int level) {
    const int code = info->err->msg_code;
    const bool harmless = code == JWRN_EXTRANEOUS_DATA || code == JWRN_JFIF_MAJOR ||
                          code == JWRN_ADOBE_XFORM || code == JWRN_NOT_SEQUENTIAL;
    if (level < 0 && !harmless) fail(info);
  }
  static void limit_scans(j_common_ptr info) {
    if (owner(info).info_.input_scan_number > kMaxJpegScans) fail(info);
  }

  jpeg_decompress_struct info_{};
  jpeg_error_mgr errors_{};
  jpeg_progress_mgr progress_{};
  std::jmp_buf escape_{};
};

}  // namespace

Result<Image> decode_jpeg(std::span<const std::byte> file) { return JpegDecoder().decode(file); }

}  // namespace edgewise
