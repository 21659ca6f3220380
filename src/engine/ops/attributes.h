// An operator's attributes as plain named values, which is how a plan stores them.
//
// An operator lists its attributes once, in `fields(visit)`. Writing, reading and comparing all walk that
// list. A member that has its own `fields` is flattened, so `window.stride.rows` is one attribute.
#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "base/dtype.h"
#include "base/error.h"

namespace edgewise {

struct Attribute {
  std::string name;
  std::vector<int64_t> integers;
  std::vector<float> floats;
  std::string word;  // an enumerator's name

  bool operator==(const Attribute&) const = default;
};

using Attributes = std::vector<Attribute>;

// Copies an operator's fields to or from a list of attributes.
class FieldVisitor {
 public:
  enum class Direction { kWrite, kRead };

  FieldVisitor(Attributes& attributes, Direction direction)
      : attributes_(attributes), reading_(direction == Direction::kRead) {}

  bool is_reading() const { return reading_; }

  void operator()(std::string_view name, bool& value);
  void operator()(std::string_view name, int64_t& value);
  void operator()(std::string_view name, float& value);
  void operator()(std::string_view name, std::vector<int64_t>& values);
  void operator()(std::string_view name, std::vector<float>& values);

  template <class T>
  void operator()(std::string_view name, T& value) {
    if constexpr (std::is_enum_v<T>) {
      value = static_cast<T>(visit_enum(name, names_of(value), static_cast<size_t>(value)));
    } else {
      const size_t length = prefix_.size();
      prefix_.append(name).push_back('.');
      value.fields(*this);
      prefix_.resize(length);
    }
  }

  // Call after reading. A field that the list lacks has kept its default, so old plans stay readable when an
  // operator gains a field. An attribute that no field took comes from a newer release, and is an error.
  Result<void> finish() const;

 private:
  size_t visit_enum(std::string_view name, std::span<const std::string_view> names, size_t current);
  Attribute* slot(std::string_view name);
  template <class T>
  void visit_one(std::string_view name, T& value, std::vector<T> Attribute::*list);

  Attributes& attributes_;
  bool reading_;
  std::string prefix_;
  size_t taken_ = 0;
  std::string malformed_;
};

}  // namespace edgewise
