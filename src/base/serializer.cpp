#include "base/serializer.h"

#include <algorithm>

namespace edgewise {

bool Serializer::has_bytes(uint64_t bytes) {
  malformed_ |= bytes > unread_.size();
  return !malformed_;
}

void Serializer::transfer_bytes(std::span<std::byte> bytes) {
  if (!reading_) {
    // With room to spare, or the first field after a large tensor would copy that tensor again.
    constexpr size_t kSpareBytes = 4096;
    if (bytes.size() > std::max(kSpareBytes, written_.capacity()))
      written_.reserve(written_.capacity() + bytes.size() + kSpareBytes);
    written_.insert(written_.end(), bytes.begin(), bytes.end());
  } else if (has_bytes(bytes.size())) {
    std::copy_n(unread_.begin(), bytes.size(), bytes.begin());
    unread_ = unread_.subspan(bytes.size());
  }
}

void Serializer::transfer(bool& flag) {
  uint8_t byte = flag;
  transfer(byte);
  flag = byte != 0;
}

void Serializer::transfer(TensorType& type) {
  (*this)(type.dtype, type.shape);
  malformed_ |= reading_ && !type.check().ok();
}

void Serializer::transfer(Tensor& tensor) {
  TensorType type = reading_ ? TensorType{} : tensor.type();
  transfer(type);
  if (reading_ && !malformed_ && has_bytes(type.bytes())) tensor = Tensor(type);
  transfer_bytes(tensor.bytes());
}

}  // namespace edgewise
