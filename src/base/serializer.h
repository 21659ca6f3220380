// The binary format of messages: little-endian numbers, and a count before every list and string.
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

// Encodes and decodes messages. A message lists its fields once, in `fields(visit)`, for both directions. Any
// other type needs a free function `serialize(visit, value)`, found by argument-dependent lookup. Decoding
// trusts nothing, and allocates only in proportion to the size of its input.
class Serializer {
 public:
  template <class Message>
  static std::vector<std::byte> encode(Message message) {
    Serializer writer;
    writer.transfer(message);
    return std::move(writer.written_);
  }

  template <class Message>
  static Result<Message> decode(std::span<const std::byte> bytes) {
    Serializer reader;
    reader.reading_ = true;
    reader.unread_ = bytes;
    Message message;
    reader.transfer(message);
    if (reader.malformed_ || !reader.unread_.empty()) return device_failure("a message is malformed");
    return message;
  }

  template <class... Fields>
  void operator()(Fields&... fields) {
    (transfer(fields), ...);
  }

  bool is_reading() const { return reading_; }

 private:
  void transfer_bytes(std::span<std::byte> bytes);
  void transfer(bool& flag);
  void transfer(std::string& text);
  void transfer(Bytes& bytes);
  void transfer(TensorType& type);
  void transfer(Tensor& tensor);
  void transfer(Port& port) { (*this)(port.name, port.type); }
  void transfer(Hash& key) { (*this)(key.high, key.low); }

  template <class T, size_t N>
  void transfer(std::array<T, N>& items) {
    for (T& item : items) transfer(item);
  }

  template <class T>
  void transfer(std::vector<T>& items) {
    uint64_t count = items.size();
    transfer(count);
    for (uint64_t i = 0; i < count && !malformed_; ++i) transfer(reading_ ? items.emplace_back() : items[i]);
  }

  template <class A, class B>
  void transfer(std::pair<A, B>& pair) {
    (*this)(pair.first, pair.second);
  }

  template <class T>
  void transfer(std::optional<T>& item) {
    bool is_there = item.has_value();
    transfer(is_there);
    if (is_there) transfer(reading_ ? item.emplace() : *item);
  }

  template <class T>
  void transfer(T& value) {
    if constexpr (requires { serialize(*this, value); }) {
      serialize(*this, value);
    } else if constexpr (std::is_class_v<T>) {
      value.fields(*this);
      if constexpr (requires { value.is_valid(); }) malformed_ |= reading_ && !value.is_valid();
    } else if constexpr (std::is_enum_v<T>) {
      std::string name(name_of(value));
      transfer(name);
      malformed_ |= !parse_name(name, value);
    } else {
      static_assert(std::is_arithmetic_v<T>);
      transfer_bytes(std::as_writable_bytes(std::span(&value, 1)));
    }
  }

  // Whether this many bytes are left to read. If not, the message is marked as malformed.
  bool has_bytes(uint64_t bytes);

  bool reading_ = false, malformed_ = false;
  std::span<const std::byte> unread_;
  std::vector<std::byte> written_;
};

}  // namespace edgewise
