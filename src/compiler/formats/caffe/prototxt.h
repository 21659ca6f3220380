// Protobuf's text format, read without a schema, so that the layers of any fork of Caffe can be named.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "base/shape.h"

namespace edgewise::caffe {

// `name: value`, or a block: `name { fields }`. Records which fields were read, for check().
class Field {
 public:
  // The whole text, as a block.
  static Result<Field> parse(std::string_view contents);

  int64_t line() const { return line_; }
  bool has(std::string_view name) const;

  // An absent or malformed field reads as the fallback. A missing block reads as an empty one.
  const Field& block(std::string_view name) const;
  std::vector<const Field*> blocks(std::string_view name) const;
  std::string text(std::string_view name, std::string_view fallback = "") const;
  std::vector<std::string> texts(std::string_view name) const;
  int64_t integer(std::string_view name, int64_t fallback) const;
  Shape integers(std::string_view name) const;
  float real(std::string_view name, float fallback) const;
  std::vector<float> reals(std::string_view name) const;
  bool flag(std::string_view name, bool fallback) const;
  // The number of an enumerator, or -1 where there is none. `names` are in the order of their numbers.
  int64_t choice(std::string_view name, std::initializer_list<std::string_view> names) const;
  // For fields that cannot change an inference's result.
  void ignore(std::initializer_list<std::string_view> names) const;

  // Fails if a field within this block was malformed, or was never asked for.
  Result<void> check() const;

 private:
  friend class FieldParser;
  enum class Use { kUnread, kRead, kIgnored };
  enum class Count { kOne, kMany };

  std::vector<const Field*> find(std::string_view name, bool is_block, Count count) const;
  template <class Number>
  std::vector<Number> numbers(std::string_view name, Count count) const;

  std::string name_, value_;
  std::vector<Field> fields_;
  int64_t line_ = 0;
  bool is_block_ = false;
  mutable Use use_ = Use::kUnread;
  mutable std::string_view fault_;
};

}  // namespace edgewise::caffe
