#include "host/post.h"

#include <algorithm>

#include "base/environment.h"
#include "base/text.h"
#include "host/http.h"
#include "host/url.h"

namespace edgewise {

Result<Collector> Collector::at(const std::string& address) {
  const auto is_one_word = [](std::string_view text) {
    return std::ranges::all_of(text, [](unsigned char c) { return c > ' ' && c != 0x7f; });
  };
  const std::string lower = lower_case(address);
  if (!(lower.starts_with("http://") || lower.starts_with("https://")) || lower.ends_with("://") ||
      !is_one_word(address))
    return invalid("expected an http or https address, without spaces");
  Collector collector;
  collector.address_ = address;
  if (const char* token = environment_value("EDGEWISE_POST_TOKEN")) collector.token_ = token;
  if (!is_one_word(collector.token_)) return invalid("EDGEWISE_POST_TOKEN holds a space or a line break");
  return collector;
}

Result<void> Collector::post(std::string_view json) const {
  return send(json).within("{}", public_name(address_));
}

Result<void> Collector::send(std::string_view json) const {
  HttpRequest request = EW_TRY(HttpRequest::to(address_, "http,https"));
  std::string type = "Content-Type: application/json",
              no_wait = "Expect:", bearer = "Authorization: Bearer " + token_;
  curl_slist third{bearer.data()}, second{no_wait.data(), token_.empty() ? nullptr : &third},
      first{type.data(), &second};
  request.set(CURLOPT_HTTPHEADER, &first);
  request.set(CURLOPT_POSTFIELDSIZE_LARGE, static_cast<curl_off_t>(json.size()));
  request.set(CURLOPT_POSTFIELDS, json.data());
  request.set(
      CURLOPT_WRITEFUNCTION, +[](char*, size_t, size_t count, void*) { return count; });
  constexpr long kMaxSeconds = 600;  // a reply could go on for ever
  request.set(CURLOPT_TIMEOUT, kMaxSeconds);
  const HttpRequest::Outcome outcome = EW_TRY(request.perform());
  if (outcome.code != CURLE_OK) return transfer_failure("post", outcome);
  if (outcome.status / 100 == 2) return {};
  return device_failure("the post got the status {}", outcome.status)
      .hint("give the address that it redirects to");
}

}  // namespace edgewise
