// Errors are values. An error says where it happened, what was found and what to do. Each caller adds its own
// context with within().
#pragma once

#include <fmt/core.h>

#include <cassert>
#include <memory>
#include <optional>
#include <string>
#include <utility>

namespace edgewise {

// The values are the program's exit statuses.
enum class ErrorKind {
  kInvalid = 2,      // wrong usage or bad input
  kUnsupported = 3,  // a valid model that uses an unsupported feature
  kDevice = 4,       // a device or an external tool failed
};

class [[nodiscard]] Error {
 public:
  Error(ErrorKind kind, std::string message);
  Error(const Error& other) noexcept;
  Error& operator=(const Error& other) noexcept;
  ~Error();

  ErrorKind kind() const { return details_->kind; }
  // The context, outermost first, and then the cause.
  const std::string& message() const { return details_->message; }
  const std::string& remedy() const { return details_->remedy; }
  // The output of an external tool, if one failed.
  const std::string& log() const { return details_->log; }
  // Whether a retry may succeed, as after a dropped connection.
  bool is_transient() const { return details_->is_transient; }
  // The option whose value caused the error, if known. Used to find the line in a project file.
  const std::string& option() const { return details_->option; }
  // Message and remedy on one line, without control characters.
  std::string describe() const;

  // The same error, prefixed with its context: a node, a file.
  template <class... Args>
  Error within(fmt::format_string<Args...> context, Args&&... args) const {
    return with_context(fmt::vformat(context, fmt::make_format_args(args...)));
  }
  // The same error, with what to do about it.
  template <class... Args>
  Error hint(fmt::format_string<Args...> remedy, Args&&... args) const {
    return with_remedy(fmt::vformat(remedy, fmt::make_format_args(args...)));
  }
  // The same error, attributed to an option (named without dashes). The first attribution wins.
  Error about(std::string_view option) const;
  Error transient(bool is_transient = true) const;
  // The same error, with a tool's output. A long log keeps only its end.
  Error with_log(std::string_view log) const;

 private:
  struct Details {
    ErrorKind kind;
    std::string message, remedy;
    bool is_transient = false;
    std::string log, option;
  };
  explicit Error(Details details);
  Error with_context(const std::string& context) const;
  Error with_remedy(std::string remedy) const;

  // Behind a pointer and copied out of line, so that passing an error up costs little code at each call site.
  std::shared_ptr<const Details> details_;
};

[[gnu::cold]] Error format_error(ErrorKind kind, fmt::string_view format, fmt::format_args args);

template <class... Args>
Error invalid(fmt::format_string<Args...> format, Args&&... args) {
  return format_error(ErrorKind::kInvalid, format, fmt::make_format_args(args...));
}
template <class... Args>
Error unsupported(fmt::format_string<Args...> format, Args&&... args) {
  return format_error(ErrorKind::kUnsupported, format, fmt::make_format_args(args...));
}
template <class... Args>
Error device_failure(fmt::format_string<Args...> format, Args&&... args) {
  return format_error(ErrorKind::kDevice, format, fmt::make_format_args(args...));
}

// A value, or the reason why there is none.
template <class T>
class [[nodiscard]] Result {
 public:
  Result(T value) : value_(std::move(value)) {}
  Result(Error error) : error_(std::move(error)) {}

  bool ok() const { return !error_; }
  const Error& error() const { return *error_; }
  T& operator*() { return *value_; }
  const T& operator*() const { return *value_; }
  T* operator->() { return &*value_; }
  const T* operator->() const { return &*value_; }
  T take() {
    assert(ok());
    return std::move(*value_);
  }

  template <class... Args>
  Result within(fmt::format_string<Args...> context, Args&&... args) && {
    if (error_) error_ = error_->within(context, std::forward<Args>(args)...);
    return std::move(*this);
  }
  Result about(std::string_view option) && {
    if (error_) error_ = error_->about(option);
    return std::move(*this);
  }

 private:
  std::optional<T> value_;
  std::optional<Error> error_;
};

template <>
class [[nodiscard]] Result<void> {
 public:
  Result() = default;
  Result(Error error) : error_(std::move(error)) {}

  bool ok() const { return !error_; }
  const Error& error() const { return *error_; }
  void take() const { assert(ok()); }

  template <class... Args>
  Result within(fmt::format_string<Args...> context, Args&&... args) && {
    if (error_) error_ = error_->within(context, std::forward<Args>(args)...);
    return std::move(*this);
  }
  Result about(std::string_view option) && {
    if (error_) error_ = error_->about(option);
    return std::move(*this);
  }

 private:
  std::optional<Error> error_;
};

}  // namespace edgewise

// Yields the value of a Result, or returns its error from the enclosing function.
#define EW_TRY(...)                                \
  ({                                               \
    auto ew_result = (__VA_ARGS__);                \
    if (!ew_result.ok()) return ew_result.error(); \
    ew_result.take();                              \
  })
