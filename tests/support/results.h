// Assertions on Result<T>.
#pragma once

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <stdexcept>

#include "base/error.h"

namespace edgewise::testing {

// The value of a result that must be one. An error fails the test with its text.
template <class T>
T must(Result<T> result) {
  if (!result.ok()) throw std::runtime_error(result.error().describe());
  return result.take();
}

template <class T>
::testing::AssertionResult fails(const Result<T>& result, ErrorKind kind, std::string_view words) {
  if (result.ok()) return ::testing::AssertionFailure() << "it succeeded";
  const std::string text = result.error().describe();
  if (result.error().kind() == kind && text.find(words) != std::string::npos) {
    return ::testing::AssertionSuccess();
  }
  return ::testing::AssertionFailure()
         << "status " << static_cast<int>(result.error().kind()) << ": " << text;
}

template <class T>
::testing::AssertionResult is_invalid(const Result<T>& result, std::string_view words) {
  return fails(result, ErrorKind::kInvalid, words);
}

template <class T>
::testing::AssertionResult is_unsupported(const Result<T>& result, std::string_view words) {
  return fails(result, ErrorKind::kUnsupported, words);
}

}  // namespace edgewise::testing
