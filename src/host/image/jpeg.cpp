// libjpeg's defaults (the exact integer transform, smooth upsampling) give the pixels that Pillow gives.
#include <csetjmp>
#include <cstdio>
#include <cstdlib>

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

// libjpeg leaves a function that has called setjmp(escape) by longjmp, so nothing in such a function may
// have a destructor.
struct JpegErrors : jpeg_error_mgr {
  std::jmp_buf escape{};

  JpegErrors() : jpeg_error_mgr() { jpeg_std_error(this)->error_exit = fail; }
  [[noreturn]] static void fail(j_common_ptr info) {
    std::longjmp(static_cast<JpegErrors*>(info->err)->escape, 1);
  }
};

class JpegDecoder {
 public:
  JpegDecoder() {
    info_.err = &errors_;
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

  bool read_header(std::span<const std::byte> file) {
    if (setjmp(errors_.escape)) return false;
    jpeg_create_decompress(&info_);
    info_.progress = &progress_;
    jpeg_mem_src(&info_, reinterpret_cast<const unsigned char*>(file.data()), file.size());
    jpeg_save_markers(&info_, JPEG_APP0 + 1, 0xffff);
    jpeg_read_header(&info_, TRUE);
    return true;
  }
  bool read_pixels(Image& image) {
    if (setjmp(errors_.escape)) return false;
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

  // libjpeg only warns of lost data, and paints gray in its place. The warnings let through lose none.
  static void on_message(j_common_ptr info, int level) {
    const int code = info->err->msg_code;
    const bool harmless = code == JWRN_EXTRANEOUS_DATA || code == JWRN_JFIF_MAJOR ||
                          code == JWRN_ADOBE_XFORM || code == JWRN_NOT_SEQUENTIAL;
    if (level < 0 && !harmless) JpegErrors::fail(info);
  }
  static void limit_scans(j_common_ptr info) {
    if (reinterpret_cast<j_decompress_ptr>(info)->input_scan_number > kMaxJpegScans) JpegErrors::fail(info);
  }

  jpeg_decompress_struct info_{};
  JpegErrors errors_;
  jpeg_progress_mgr progress_{};
};

bool compress_jpeg(jpeg_compress_struct& info, const Image& image, int quality, unsigned char*& bytes,
                   unsigned long& size) {
  if (setjmp(static_cast<JpegErrors*>(info.err)->escape)) return false;
  jpeg_create_compress(&info);
  jpeg_mem_dest(&info, &bytes, &size);
  info.image_width = image.width;
  info.image_height = image.height;
  info.input_components = static_cast<int>(image.channels);
  info.in_color_space = image.channels == 1 ? JCS_GRAYSCALE : JCS_RGB;
  jpeg_set_defaults(&info);
  jpeg_set_quality(&info, quality, TRUE);
  if (quality == 100) info.comp_info[0].h_samp_factor = info.comp_info[0].v_samp_factor = 1;
  info.optimize_coding = TRUE;
  jpeg_start_compress(&info, TRUE);
  for (int64_t y = 0; y < image.height; ++y) {
    auto* row = const_cast<uint8_t*>(image.row(y));
    jpeg_write_scanlines(&info, &row, 1);
  }
  jpeg_finish_compress(&info);
  return true;
}

}  // namespace

Result<Image> decode_jpeg(std::span<const std::byte> file) { return JpegDecoder().decode(file); }

Result<Bytes> encode_jpeg(const Image& image, int quality) {
  if (image.is_16_bit()) return encode_jpeg(with_8_bits(image), quality);
  JpegErrors errors;
  jpeg_compress_struct info{.err = &errors};
  unsigned char* bytes = nullptr;
  unsigned long size = 0;
  const bool is_encoded = compress_jpeg(info, image, quality, bytes, size);
  const std::span<const std::byte> written = std::as_bytes(std::span(bytes, is_encoded ? size : 0));
  Bytes file(written.begin(), written.end());
  jpeg_destroy_compress(&info);
  std::free(bytes);
  if (!is_encoded) return invalid("the image cannot be encoded as JPEG");
  return file;
}

}  // namespace edgewise
