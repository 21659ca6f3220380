#include "base/serializer.h"

#include <algorithm>

namespace edgewise {

bool Serializer::holds(uint64_t bytes) {
  malformed_ |= bytes > unread_.size();
  return !malformed_;
}

void Serializer::carry_bytes(std::span<std::byte> bytes) {
  if (!reading_) {
    written_.insert(written_.end(), bytes.begin(), bytes.end());
  } else if (holds(bytes.size())) {
    std::copy_n(unread_.begin(), bytes.size(), bytes.begin());
    unread_ = unread_.subspan(bytes.size());
  }
}

void Serializer::carry(bool& flag) {
  uint8_t byte = flag;
  carry(byte);
  flag = byte != 0;
}

void Serializer::carry(std::string& text) {
  uint64_t length = text.size();
  carry(length);
  if (reading_ && holds(length)) text.resize(length);
  carry_bytes(std::as_writable_bytes(std::span(text)));
}

void Serializer::carry(Bytes& bytes) {
  std::string text(text_of(bytes));
  carry(text);
  bytes.assign(bytes_of(text).begin(), bytes_of(text).end());
}

void Serializer::carry(TensorType& type) {
  (*this)(type.dtype, type.shape);
  malformed_ |= reading_ && !type.check().ok();
}

void Serializer::carry(Tensor& tensor) {
  TensorType type = reading_ ? TensorType{} : tensor.type();
  carry(type);
  if (reading_ && !malformed_ && holds(type.bytes())) tensor = Tensor(type);
  carry_bytes(tensor.bytes());
}

}  // namespace edgewise
