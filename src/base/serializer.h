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

// Encodes and decodes messages. A plain struct travels as its members, in order. Any other type lists what
// travels, for both directions, in a member `fields(visit)` or a free function `serialize(visit, value)`.
// Decoding trusts nothing, and allocates only in proportion to the size of its input.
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

  // For serialize() functions: raw bytes, and a list of elements that are copied as they lie in memory.
  void transfer_bytes(std::span<std::byte> bytes);
  template <class List>
  void transfer_raw(List& items) {
    uint64_t count = items.size();
    transfer(count);
    if (reading_ && has_bytes(count) && has_bytes(count * sizeof items[0])) items.resize(count);
    transfer_bytes(std::as_writable_bytes(std::span(items)));
  }

  // Whether this many bytes are left to read. If not, the message is marked as malformed.
  bool has_bytes(uint64_t bytes);

 private:
  void transfer(bool& flag);
  void transfer(std::string& text) { transfer_raw(text); }
  void transfer(Bytes& bytes) { transfer_raw(bytes); }
  void transfer(std::vector<float>& numbers) { transfer_raw(numbers); }
  void transfer(TensorType& type);
  void transfer(Tensor& tensor);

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
      if constexpr (requires { value.fields(*this); }) {
        value.fields(*this);
      } else {
        transfer_members(value);
      }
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

  // C++20 has no reflection, but a struct has as many members as it takes initializers.
  struct Initializer {
    template <class T>
    operator T() const;  // NOLINT(google-explicit-constructor)
  };
  template <class T, class... Initializers>
  static constexpr size_t member_count() {
    if constexpr (requires { T{Initializers{}..., Initializer{}}; }) {
      return member_count<T, Initializers..., Initializer>();
    } else {
      return sizeof...(Initializers);
    }
  }

  template <class T>
  void transfer_members(T& value) {
    constexpr size_t kCount = member_count<T>();
    static_assert(std::is_aggregate_v<T> && kCount <= 13 && (kCount > 0 || std::is_empty_v<T>));
#define EW_MEMBERS(count, ...)       \
  if constexpr (kCount == (count)) { \
    auto& [__VA_ARGS__] = value;     \
    (*this)(__VA_ARGS__);            \
  }
    EW_MEMBERS(1, a)
    EW_MEMBERS(2, a, b)
    EW_MEMBERS(3, a, b, c)
    EW_MEMBERS(4, a, b, c, d)
    EW_MEMBERS(5, a, b, c, d, e)
    EW_MEMBERS(6, a, b, c, d, e, f)
    EW_MEMBERS(7, a, b, c, d, e, f, g)
    EW_MEMBERS(8, a, b, c, d, e, f, g, h)
    EW_MEMBERS(9, a, b, c, d, e, f, g, h, i)
    EW_MEMBERS(10, a, b, c, d, e, f, g, h, i, j)
    EW_MEMBERS(11, a, b, c, d, e, f, g, h, i, j, k)
    EW_MEMBERS(12, a, b, c, d, e, f, g, h, i, j, k, l)
    EW_MEMBERS(13, a, b, c, d, e, f, g, h, i, j, k, l, m)
#undef EW_MEMBERS
  }

  bool reading_ = false, malformed_ = false;
  std::span<const std::byte> unread_;
  std::vector<std::byte> written_;
};

}  // namespace edgewise
