#include "engine/kernels/scalar/functions.h"
#include "engine/runtime/any_type.h"
#include "engine/runtime/routine.h"
#include "engine/runtime/walk.h"

namespace edgewise::runtime {
namespace {

// Finds the block of x that each index, or tuple of indices, addresses.
struct Locator {
  Walk<1> items;         // with the part of an item's offset in x that its own position gives
  Shape sizes, strides;  // of the axes of x that an item's values pick along
  int64_t block;

  static Locator of(const ops::Indexing& indexing, const TensorType& x, const TensorType& indices) {
    const int64_t axis = indexing.axis, end = axis + (indexing.by_tuples ? indices.shape.back() : 1);
    const Shape strides = strides_of(x.shape),
                shape(indices.shape.begin(), indices.shape.end() - indexing.by_tuples);
    Shape own(shape.size(), 0);
    for (int64_t i = 0; i < std::ssize(shape); ++i) {
      if (i < axis || (i > axis && !indexing.by_tuples)) own[i] = strides[i];
    }
    return {Walk<1>(shape, {own}),
            {x.shape.begin() + axis, x.shape.begin() + end},
            {strides.begin() + axis, strides.begin() + end},
            indexing.by_tuples ? x.extent(end, x.rank()) : 1};
  }

  // Calls visit(offset among the addressed elements, offset in x) for the items [first, last).
  template <class Visitor>
  void for_each_block(const Call& call, int64_t first, int64_t last, const Visitor& visit) const {
    items.for_each_element(first, last, [&](int64_t item, const auto& own) {
      int64_t offset = own[0];
      for (size_t i = 0; i < sizes.size(); ++i) {
        const int64_t index = call.input<int64_t>(1)[item * sizes.size() + i];
        if (index < -sizes[i] || index >= sizes[i]) return call.failure.store("an index is out of range");
        offset += (index < 0 ? index + sizes[i] : index) * strides[i];
      }
      visit(item * block, offset);
    });
  }
};

// y[to...] = update(y[to...], updates[from...])
using BlockUpdater = void (*)(ops::Update update, DType dtype, const std::byte* updates, int64_t from,
                              std::byte* y, int64_t to, int64_t block);

void replace_block(ops::Update /*update*/, DType dtype, const std::byte* updates, int64_t from, std::byte* y,
                   int64_t to, int64_t block) {
  const int64_t size = size_of(dtype);
  std::copy_n(updates + from * size, block * size, y + to * size);
}

template <class Wide>
void combine_block(ops::Update update, DType dtype, const std::byte* updates, int64_t from, std::byte* y,
                   int64_t to, int64_t block) {
  using ops::BinaryKind;
  constexpr BinaryKind kKinds[] = {
      {}, BinaryKind::kAdd, BinaryKind::kMul, BinaryKind::kMax, BinaryKind::kMin};
  const ops::Binary combiner{kKinds[static_cast<size_t>(update)]};
  for_each_chunk(block, [&](int64_t done, int64_t count) {
    WideChunk<Wide> a, b;
    a.load(y, dtype, to + done, count);
    b.load(updates, dtype, from + done, count);
    for (int64_t i = 0; i < count; ++i)
      a.values[i] = kernels::scalar::apply(combiner, a.values[i], b.values[i]);
    a.store(y, dtype, to + done, count);
  });
}

}  // namespace

Result<Routine> prepare(const ops::Gather& op, const StepContext& step) {
  const TensorType& input = step.inputs[0];
  const int64_t outer = input.extent(0, op.axis), size = input.shape[op.axis];
  const int64_t block = input.extent(op.axis + 1, input.rank()) * size_of(input.dtype);
  const int64_t picks = step.inputs[1].elements();
  return Routine{"gather", [=](const Call& call) {
                   call.for_ranges(outer * picks, block / 4, [&](int64_t first, int64_t last) {
                     for (int64_t i = first; i < last; ++i) {
                       const int64_t index = call.input<int64_t>(1)[i % picks];
                       if (index < -size || index >= size)
                         return call.failure.store("an index is out of range");
                       const int64_t source = i / picks * size + (index < 0 ? index + size : index);
                       std::copy_n(call.input(0) + source * block, block, call.output() + i * block);
                     }
                   });
                 }};
}

Result<Routine> prepare(const ops::GatherAt& op, const StepContext& step) {
  const Locator locator = Locator::of(op.indexing, step.inputs[0], step.inputs[1]);
  const auto run = [locator, size = size_of(step.inputs[0].dtype)](const Call& call) {
    call.for_ranges(locator.items.elements(), locator.block + 4, [&](int64_t first, int64_t last) {
      locator.for_each_block(call, first, last, [&](int64_t to, int64_t from) {
        std::copy_n(call.input(0) + from * size, locator.block * size, call.output() + to * size);
      });
    });
  };
  return Routine{"gather_at", run};
}

// On one thread, since indices may repeat.
Result<Routine> prepare(const ops::ScatterAt& op, const StepContext& step) {
  const TensorType& x = step.inputs[0];
  const Locator locator = Locator::of(op.indexing, x, step.inputs[1]);
  const BlockUpdater updater =
      op.update == ops::Update::kReplace
          ? replace_block
          : with_wide_type(x.dtype, [](auto wide) { return &combine_block<decltype(wide)>; });
  const auto run = [op, locator, updater, dtype = x.dtype, bytes = x.bytes()](const Call& call) {
    std::copy_n(call.input(0), bytes, call.output());
    locator.for_each_block(call, 0, locator.items.elements(), [&](int64_t from, int64_t to) {
      updater(op.update, dtype, call.input(2), from, call.output(), to, locator.block);
    });
  };
  return Routine{"scatter_at", run};
}

}  // namespace edgewise::runtime
