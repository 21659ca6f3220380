#pragma once

#include <cstddef>
#include <cstring>
#include <memory>
#include <span>
#include <vector>

#include "base/shape.h"

namespace edgewise {

// A cache line, and the widest vector.
inline constexpr int64_t kAlignment = 64;

// Zeroed memory, aligned to kAlignment. Throws std::bad_alloc, as `new` does.
std::shared_ptr<std::byte> allocate(int64_t bytes);

// A dense row-major array. Copies share their elements, so fill a tensor before copying it.
class Tensor {
 public:
  Tensor() : Tensor(TensorType{DType::kFloat32, {0}}) {}
  // Zeros. `type` must have passed check().
  explicit Tensor(TensorType type) : type_(std::move(type)), storage_(allocate(type_.bytes())) {}
  // A view of memory that `storage` keeps alive, aligned for the element type.
  Tensor(TensorType type, std::shared_ptr<std::byte> storage)
      : type_(std::move(type)), storage_(std::move(storage)) {}

  template <class T>
  static Tensor of(Shape shape, const std::vector<T>& values) {
    Tensor tensor({dtype_of<T>(), std::move(shape)});
    assert(tensor.elements() == std::ssize(values));
    if (!values.empty()) std::memcpy(tensor.bytes().data(), values.data(), values.size() * sizeof(T));
    return tensor;
  }
  template <class T>
  static Tensor list(const std::vector<T>& values) {
    return of<T>({std::ssize(values)}, values);
  }
  template <class T>
  static Tensor scalar(T value) {
    return of<T>({}, {value});
  }

  const TensorType& type() const { return type_; }
  DType dtype() const { return type_.dtype; }
  const Shape& shape() const { return type_.shape; }
  int64_t elements() const { return type_.elements(); }

  std::span<std::byte> bytes() { return {storage_.get(), static_cast<size_t>(type_.bytes())}; }
  std::span<const std::byte> bytes() const { return {storage_.get(), static_cast<size_t>(type_.bytes())}; }

  // The elements in place. T must be their storage type.
  template <class T>
  std::span<T> values() {
    assert(sizeof(T) == size_of(dtype()));
    return {reinterpret_cast<T*>(storage_.get()), static_cast<size_t>(elements())};
  }
  template <class T>
  std::span<const T> values() const {
    assert(sizeof(T) == size_of(dtype()));
    return {reinterpret_cast<const T*>(storage_.get()), static_cast<size_t>(elements())};
  }
  // A copy of the elements, converted to T.
  template <class T>
  std::vector<T> to_vector() const {
    std::vector<T> result(elements());
    convert(storage_.get(), dtype(), result.data(), dtype_of<T>(), elements());
    return result;
  }

  Tensor reshaped(Shape shape) const;
  Tensor converted(DType dtype) const;

 private:
  TensorType type_;
  std::shared_ptr<std::byte> storage_;
};

}  // namespace edgewise
