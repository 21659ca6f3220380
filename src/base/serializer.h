// How values lie in a message: little-endian numbers, and a count before every list and text.
#pragma once

#include <array>
#include <bit>
#include <optional>
#include <string>
#include <vector>

#include "base/file.h"
#include "base/hash.h"
#include "base/tensor.h"

namespace edgewise {

static_assert(std::endian::native == std::endian::little);

// Carries fields to or from bytes. A message lists its fields once, in `fields(visit)`, for both directions.
// A type from elsewhere has them in a function `serialize(visit, value)`, which is found by its arguments.
// Reading trusts nothing, and allocates only in proportion to the bytes that it was given.
class Serializer {
 public:
  template <class Message>
  static std::vector<std::byte> encode(Message message) {
    Serializer writer;
    writer.carry(message);
    return std::move(writer.written_);
  }

  template <class Message>
  static Result<Message> decode(std::span<const std::byte> bytes) {
    Serializer reader;
    reader.reading_ = true;
    reader.unread_ = bytes;
    Message message;
    reader.carry(message);
    if (reader.malformed_ || !reader.unread_.empty()) return device_failure("a message is malformed");
    return message;
  }

  template <class... Fields>
  void operator()(Fields&... fields) {
    (carry(fields), ...);
  }

  bool is_reading() const { return reading_; }

 private:
  void carry_bytes(std::span<std::byte> bytes);
  void carry(bool& flag);
  void carry(std::string& text);
  void carry(Bytes& bytes);
  void carry(TensorType& type);
  void carry(Tensor& tensor);
  void carry(Port& port) { (*this)(port.name, port.type); }
  void carry(Hash& key) { (*this)(key.high, key.low); }

  template <class T, size_t N>
  void carry(std::array<T, N>& items) {
    for (T& item : items) carry(item);
  }

  template <class T>
  void carry(std::vector<T>& items) {
    uint64_t count = items.size();
    carry(count);
    for (uint64_t i = 0; i < count && !malformed_; ++i) carry(reading_ ? items.emplace_back() : items[i]);
  }

  template <class A, class B>
  void carry(std::pair<A, B>& pair) {
    (*this)(pair.first, pair.second);
  }

  template <class T>
  void carry(std::optional<T>& item) {
    bool is_there = item.has_value();
    carry(is_there);
    if (is_there) carry(reading_ ? item.emplace() : *item);
  }

  template <class T>
  void carry(T& value) {
    if constexpr (requires { serialize(*this, value); }) {
      serialize(*this, value);
    } else if constexpr (std::is_class_v<T>) {
      value.fields(*this);
      if constexpr (requires { value.is_sound(); }) malformed_ |= reading_ && !value.is_sound();
    } else if constexpr (std::is_enum_v<T>) {
      std::string name(name_of(value));
      carry(name);
      malformed_ |= !parse_name(name, value);
    } else {
      static_assert(std::is_arithmetic_v<T>);
      carry_bytes(std::as_writable_bytes(std::span(&value, 1)));
    }
  }

  // Whether a field of this size may be allocated and read.
  bool holds(uint64_t bytes);

  bool reading_ = false, malformed_ = false;
  std::span<const std::byte> unread_;
  std::vector<std::byte> written_;
};

}  // namespace edgewise
