// One transfer with libcurl, which is loaded on demand.
#pragma once

#include <curl/curl.h>

#include <memory>

#include "base/shared_library.h"

namespace edgewise {

class HttpRequest {
 public:
  struct Outcome {
    CURLcode code;
    std::string cause;
    long status;  // the HTTP status
  };

  // `protocols` lists the allowed schemes, as in "http,https", for redirects too.
  static Result<HttpRequest> to(const std::string& address, const char* protocols);

  void set(CURLoption option, auto value) {
    is_set_ = is_set_ && set_(handle_.get(), option, value) == CURLE_OK;
  }
  Result<Outcome> perform();

 private:
  using Handle = std::unique_ptr<CURL, void (*)(CURL*)>;

  HttpRequest(SharedLibrary library, Handle handle, decltype(&curl_easy_setopt) set)
      : library_(library), handle_(std::move(handle)), set_(set) {}

  SharedLibrary library_;
  Handle handle_;
  decltype(&curl_easy_setopt) set_;
  bool is_set_ = handle_ != nullptr;
};

// `what` is "download" or "post".
Error transfer_failure(std::string_view what, const HttpRequest::Outcome& outcome);

}  // namespace edgewise
