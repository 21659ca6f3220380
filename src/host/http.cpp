#include "host/http.h"

#include "base/environment.h"

namespace edgewise {

Result<HttpRequest> HttpRequest::to(const std::string& address, const char* protocols) {
  constexpr long kTimeoutSeconds = 60;
  const SharedLibrary curl = EW_TRY(SharedLibrary::open("libcurl.so.4"));
  EW_IMPORT(curl, curl_easy_init);
  EW_IMPORT(curl, curl_easy_setopt);
  EW_IMPORT(curl, curl_easy_cleanup);
  HttpRequest request(curl, Handle(curl_easy_init(), curl_easy_cleanup), curl_easy_setopt);
  request.set(CURLOPT_URL, address.c_str());
  request.set(CURLOPT_PROTOCOLS_STR, protocols);
  request.set(CURLOPT_FAILONERROR, 1L);
  request.set(CURLOPT_CONNECTTIMEOUT, kTimeoutSeconds);
  request.set(CURLOPT_LOW_SPEED_LIMIT, 1L);
  request.set(CURLOPT_LOW_SPEED_TIME, kTimeoutSeconds);
  request.set(CURLOPT_USERAGENT, "edgewise/" EDGEWISE_VERSION);
  // The curl command reads these variables, and the last wins, but libcurl ignores them.
  for (const char* variable : {"SSL_CERT_FILE", "CURL_CA_BUNDLE"}) {
    if (const char* authorities = environment_value(variable)) request.set(CURLOPT_CAINFO, authorities);
  }
  return request;
}

Result<HttpRequest::Outcome> HttpRequest::perform() {
  EW_IMPORT(library_, curl_easy_perform);
  EW_IMPORT(library_, curl_easy_getinfo);
  EW_IMPORT(library_, curl_easy_strerror);
  char cause[CURL_ERROR_SIZE] = "";
  set(CURLOPT_ERRORBUFFER, cause);
  if (!is_set_)
    return device_failure("libcurl cannot be set up for https").hint("install libcurl 7.85 or later");
  Outcome outcome{curl_easy_perform(handle_.get())};
  set(CURLOPT_ERRORBUFFER, static_cast<char*>(nullptr));
  outcome.cause = *cause ? cause : curl_easy_strerror(outcome.code);
  curl_easy_getinfo(handle_.get(), CURLINFO_RESPONSE_CODE, &outcome.status);
  return outcome;
}

Error transfer_failure(std::string_view what, const HttpRequest::Outcome& outcome) {
  if (outcome.code == CURLE_URL_MALFORMAT)
    return invalid("it is not a valid address").hint("check it for spaces");
  const Error failure = device_failure("the {} failed: {}", what, outcome.cause);
  if (outcome.code == CURLE_PEER_FAILED_VERIFICATION)
    return failure.hint("if the server has a private authority, name its certificate in SSL_CERT_FILE");
  return failure.hint("check the address and the network");
}

}  // namespace edgewise
