#include <bit>
#include <cmath>
#include <cstring>

#include "engine/runtime/routine.h"

namespace edgewise::runtime {
namespace {

// A tensor as [outer, length, inner], where the lines run along the middle.
struct AxisLines {
  int64_t outer, length, inner;

  static AxisLines of(const TensorType& type, int64_t axis) {
    return {type.extent(0, axis), type.shape[axis], type.extent(axis + 1, type.rank())};
  }
  // Where a line starts, in a tensor whose lines have `size` elements.
  int64_t start(int64_t line, int64_t size) const { return line / inner * size * inner + line % inner; }
};

// An unsigned number that sorts as `x` does, so that one ranking serves every type.
template <class T>
uint64_t order_key(T x) {
  constexpr uint64_t kSign = uint64_t{1} << 63;
  if constexpr (std::is_integral_v<T>) {
    return static_cast<uint64_t>(x) ^ (std::is_signed_v<T> ? kSign : 0);
  } else if constexpr (std::is_same_v<T, Half>) {
    return order_key(static_cast<float>(x));
  } else {
    const double wide = static_cast<double>(x) + 0.0;  // the sum turns -0 into 0
    const auto bits = std::bit_cast<uint64_t>(wide);
    return std::isnan(wide) ? ~uint64_t{0} : (bits & kSign) ? ~bits : bits | kSign;
  }
}

// The better candidate is the smaller one.
using RankedElement = std::pair<uint64_t, int64_t>;

template <class T>
void load_ranked(const ops::TopK& op, const std::byte* data, const AxisLines& lines, RankedElement* ranked) {
  for (int64_t i = 0; i < lines.length; ++i) {
    const uint64_t key = order_key(reinterpret_cast<const T*>(data)[i * lines.inner]);
    ranked[i] = {op.largest ? ~key : key, op.prefer_last ? -i : i};
  }
}

struct Ranker {
  ops::TopK op;
  AxisLines lines;
  int64_t element_bytes;
  decltype(&load_ranked<float>) load;

  void rank(const Call& call, int64_t line, RankedElement* ranked) const {
    const std::byte* x = call.input(0) + lines.start(line, lines.length) * element_bytes;
    load(op, x, lines, ranked);
    if (op.count == 1) {
      ranked[0] = *std::min_element(ranked, ranked + lines.length);
    } else {
      std::partial_sort(ranked, ranked + op.count, ranked + lines.length);
    }
    for (int64_t i = 0, to = lines.start(line, op.count); i < op.count; ++i, to += lines.inner) {
      const int64_t position = std::abs(ranked[i].second);
      std::memcpy(call.output(0) + to * element_bytes, x + position * lines.inner * element_bytes,
                  element_bytes);
      call.output<int64_t>(1)[to] = position;
    }
  }

  void operator()(const Call& call) const {
    const int64_t count = lines.outer * lines.inner, at_once = divide_up(8192, lines.length);
    call.for_each(divide_up(count, at_once), [&](int64_t task, std::byte* scratch) {
      for (int64_t line = task * at_once; line < std::min(count, (task + 1) * at_once); ++line)
        rank(call, line, reinterpret_cast<RankedElement*>(scratch));
    });
  }
};

// Works on a widened copy in the workspace. Integers are unsigned there, so that overflow wraps.
template <class Wide>
Routine cumulate_as(const ops::Cumulate& op, const TensorType& type) {
  const auto run = [op, lines = AxisLines::of(type, op.axis), dtype = type.dtype](const Call& call) {
    const int64_t elements = lines.outer * lines.length * lines.inner;
    auto* values = reinterpret_cast<Wide*>(call.workspace);
    convert(call.input(0), dtype, values, dtype_of<Wide>(), elements);
    call.for_ranges(lines.outer * lines.inner, lines.length, [&](int64_t first, int64_t last) {
      for (int64_t line = first; line < last; ++line) {
        Wide* x = values + lines.start(line, lines.length);
        Wide total = op.product;
        for (int64_t i = 0; i < lines.length; ++i) {
          Wide& value = x[(op.reverse ? lines.length - 1 - i : i) * lines.inner];
          const Wide before = std::exchange(total, op.product ? total * value : total + value);
          value = op.exclusive ? before : total;
        }
      }
    });
    convert(values, dtype_of<Wide>(), call.output(), dtype, elements);
  };
  return {.kernel = "cumulate", .run = run, .workspace_bytes = type.elements() * int64_t{sizeof(Wide)}};
}

}  // namespace

Result<Routine> prepare(const ops::TopK& op, const StepContext& step) {
  const TensorType& x = step.inputs[0];
  const auto load = with_storage_type(x.dtype, [](auto zero) { return &load_ranked<decltype(zero)>; });
  return Routine{"top_k", Ranker{op, AxisLines::of(x, op.axis), size_of(x.dtype), load},
                 x.shape[op.axis] * int64_t{sizeof(RankedElement)}};
}

Result<Routine> prepare(const ops::Cumulate& op, const StepContext& step) {
  const TensorType& x = step.inputs[0];
  return is_float(x.dtype) ? cumulate_as<double>(op, x) : cumulate_as<uint64_t>(op, x);
}

}  // namespace edgewise::runtime
