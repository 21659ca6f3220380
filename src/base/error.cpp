#include "base/error.h"

#include "base/text.h"

namespace edgewise {

Error::Error(ErrorKind kind, std::string message) : Error(Details{kind, std::move(message), ""}) {}

Error::Error(Details details) : details_(std::make_shared<const Details>(std::move(details))) {}

Error::Error(const Error& other) noexcept = default;
Error& Error::operator=(const Error& other) noexcept = default;
Error::~Error() = default;

std::string Error::describe() const {
  return printable(remedy().empty() ? message() : message() + "; " + remedy());
}

Error Error::with_context(const std::string& context) const {
  Details details = *details_;
  details.message = context + ": " + message();
  return Error(std::move(details));
}

Error Error::with_remedy(std::string remedy) const {
  Details details = *details_;
  details.remedy = std::move(remedy);
  return Error(std::move(details));
}

Error Error::about(std::string_view option) const {
  Details details = *details_;
  if (details.option.empty()) details.option = option;
  return Error(std::move(details));
}

Error Error::transient(bool is_transient) const {
  Details details = *details_;
  details.is_transient = is_transient;
  return Error(std::move(details));
}

Error Error::with_log(std::string_view log) const {
  constexpr size_t kMaxLogBytes = 32 << 10;
  Details details = *details_;
  details.log = log.substr(log.size() - std::min(log.size(), kMaxLogBytes));
  return Error(std::move(details));
}

Error format_error(ErrorKind kind, fmt::string_view format, fmt::format_args args) {
  return {kind, fmt::vformat(format, args)};
}

}  // namespace edgewise
