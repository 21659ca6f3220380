#include "base/tensor.h"

#include <sys/mman.h>

#include <new>

namespace edgewise {
namespace {

constexpr int64_t kHugePage = 2 << 20;

#if defined(__SANITIZE_ADDRESS__)
constexpr bool kMapLargeBlocks = false;  // the sanitizer only guards what `new` hands out
#elif defined(__has_feature)
constexpr bool kMapLargeBlocks = !__has_feature(address_sanitizer);
#else
constexpr bool kMapLargeBlocks = true;
#endif

// Fresh pages are zero already, cost nothing until touched, and go back to the system when freed.
std::shared_ptr<std::byte> map_pages(int64_t bytes) {
  const size_t length = bytes + kHugePage;
  void* pages = mmap(nullptr, length, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (pages == MAP_FAILED) throw std::bad_alloc();
  std::byte* start = static_cast<std::byte*>(pages) + (-reinterpret_cast<uintptr_t>(pages) & (kHugePage - 1));
  madvise(start, bytes / kHugePage * kHugePage, MADV_HUGEPAGE);  // fewer TLB misses, if granted
  return {start, [pages, length](std::byte*) { munmap(pages, length); }};
}

}  // namespace

std::shared_ptr<std::byte> allocate(int64_t bytes) {
  if (bytes > PTRDIFF_MAX) throw std::bad_alloc();  // a 32-bit size_t would wrap
  if (kMapLargeBlocks && bytes >= kHugePage) return map_pages(bytes);
  constexpr std::align_val_t kAlign{kAlignment};
  auto* memory = static_cast<std::byte*>(operator new(bytes, kAlign));
  std::memset(memory, 0, bytes);
  return {memory, [](std::byte* block) { operator delete(block, kAlign); }};
}

Tensor Tensor::reshaped(Shape shape) const {
  assert(product(shape) == elements());
  return {{dtype(), std::move(shape)}, storage_};
}

Tensor Tensor::converted(DType dtype) const {
  if (dtype == type_.dtype) return *this;
  Tensor result({dtype, shape()});
  convert(storage_.get(), type_.dtype, result.storage_.get(), dtype, elements());
  return result;
}

}  // namespace edgewise
