#pragma once

#include <string>

#include "base/error.h"

namespace edgewise {

// A server that takes JSON documents. Errors never show the secret parts of its address.
class Collector {
 public:
  // Only checks the address. $EDGEWISE_POST_TOKEN, if set, is the bearer token of every post.
  static Result<Collector> at(const std::string& address);

  // Only a status from 200 to 299 is success. Redirects are not followed.
  Result<void> post(std::string_view json) const;

 private:
  Result<void> send(std::string_view json) const;

  std::string address_, token_;
};

}  // namespace edgewise
