#include "compiler/formats/sources/download.h"

#include <algorithm>
#include <cctype>
#include <new>

#include "base/private_files.h"
#include "base/text.h"
#include "host/http.h"
#include "host/sha256.h"
#include "host/url.h"

namespace edgewise::formats {
namespace {

constexpr size_t kLargestDownload = size_t{1} << 31;
constexpr long kMostRedirects = 10;

Result<std::string> checksum_in(std::string_view address) {
  constexpr std::string_view kKey = "#sha256=";
  const std::string fragment = lower_case(address.substr(std::min(address.find('#'), address.size())));
  if (!fragment.starts_with(kKey))
    return invalid("the address has no checksum").hint("end it with {}HEX, the SHA-256 of the file", kKey);
  std::string digits = fragment.substr(kKey.size());
  if (digits.size() != 64 || digits.find_first_not_of("0123456789abcdef") != std::string::npos)
    return invalid("'{}' is not a SHA-256", digits)
        .hint("give the 64 hexadecimal digits that sha256sum prints");
  return digits;
}

// Variants are named after the model's file, so it keeps its name as far as that is harmless.
std::string cached_name(std::string_view address) {
  std::string name = public_name(address);
  name.erase(0, name.rfind('/') + 1);
  const auto is_odd = [](unsigned char c) { return !std::isalnum(c) && c != '.' && c != '-'; };
  std::replace_if(name.begin(), name.end(), is_odd, '_');
  return name.empty() || name[0] == '.' || name.size() > 128 ? "model.onnx" : name;
}

// The body stays in memory, as a model does once it is read, so an interrupted download leaves nothing
// behind.
struct Transfer {
  const Progress& progress;
  std::string body;
  bool is_too_large = false;

  static size_t receive(char* bytes, size_t /*one*/, size_t count, Transfer* transfer) noexcept {
    try {
      transfer->is_too_large = transfer->body.size() + count > kLargestDownload;
      if (!transfer->is_too_large) transfer->body.append(bytes, count);
    } catch (const std::bad_alloc&) {
      transfer->is_too_large = true;
    }
    return transfer->is_too_large ? 0 : count;
  }

  static int report(Transfer* transfer, curl_off_t total, curl_off_t done, curl_off_t /*to_send*/,
                    curl_off_t /*sent*/) {
    transfer->progress("Downloading, kB", done / 1000, total / 1000);
    return 0;
  }
};

Result<std::string> fetch_over_https(const std::string& address, const Progress& progress) {
  Transfer transfer{progress};
  HttpRequest request = EW_TRY(HttpRequest::to(address, "https"));
  request.set(CURLOPT_FOLLOWLOCATION, 1L);
  request.set(CURLOPT_MAXREDIRS, kMostRedirects);
  request.set(CURLOPT_MAXFILESIZE_LARGE, static_cast<curl_off_t>(kLargestDownload));
  request.set(CURLOPT_WRITEFUNCTION, &Transfer::receive);
  request.set(CURLOPT_WRITEDATA, &transfer);
  request.set(CURLOPT_XFERINFOFUNCTION, &Transfer::report);
  request.set(CURLOPT_XFERINFODATA, &transfer);
  request.set(CURLOPT_NOPROGRESS, 0L);
  const HttpRequest::Outcome outcome = EW_TRY(request.perform());
  if (transfer.is_too_large || outcome.code == CURLE_FILESIZE_EXCEEDED)
    return invalid("the file is over 2 GiB, or too large for memory").hint("download it yourself");
  if (outcome.code == CURLE_UNSUPPORTED_PROTOCOL)
    return invalid("it redirects to an address that is not https").hint("download the file yourself");
  if (outcome.code != CURLE_OK) return transfer_failure("download", outcome);
  return std::move(transfer.body);
}

}  // namespace

Result<Path> downloaded_path(std::string_view address) {
  if (!lower_case(address).starts_with("https://"))
    return invalid("only https addresses are fetched").hint("use https, or download the file yourself");
  const std::string expected = EW_TRY(checksum_in(address));
  return EW_TRY(cache_folder("downloads")) / expected / cached_name(address);
}

Result<Path> download(std::string_view address, const Progress& progress) {
  const Path path = EW_TRY(downloaded_path(address));
  const std::string expected = EW_TRY(checksum_in(address));
  if (const Result<FileBytes> cached = FileBytes::open(path);
      cached.ok() && EW_TRY(sha256_of(cached->text())) == expected) {
    return path;
  }
  const std::string body =
      EW_TRY(fetch_over_https(std::string(address.substr(0, address.find('#'))), progress));
  if (const std::string actual = EW_TRY(sha256_of(body)); actual != expected) {
    return invalid("the {} bytes received have the SHA-256 {}, not {}", body.size(), actual, expected)
        .hint("check the address and the checksum");
  }
  if (const Result<void> kept = write_private_file(path, body); !kept.ok())
    return kept.error().hint("set EDGEWISE_CACHE to a folder that is writable and has room");
  return path;
}

}  // namespace edgewise::formats
