// A routine is one step of a plan, made ready for this CPU. prepare() chooses the kernel and packs the
// weights, and running the routine allocates nothing.
#pragma once

#include <algorithm>
#include <functional>
#include <string>
#include <vector>

#include "base/tensor.h"
#include "base/thread_pool.h"
#include "engine/kernels/kernels.h"
#include "engine/ops/all.h"
#include "engine/runtime/rows.h"
#include "engine/runtime/weight_store.h"

namespace edgewise::runtime {

// The step has been verified, and has at least one output element.
struct StepContext {
  const kernels::Kernels& kernels;
  int threads;
  WeightStore& store;
  TensorTypes inputs, outputs;
  std::vector<const Tensor*> constants;  // null if not constant. Read them through `store`
  // In elements. The strides are dense, unless views.cpp says that the operator takes strided tensors.
  std::vector<Shape> input_strides;
  Shape output_strides;  // of the first output
  // For each input of a Concat, whether its producer has written it straight into the output.
  std::vector<bool> in_place;
  // Which of the routine's `choices` to prepare. The first is expected to be the fastest.
  int64_t choice = 0;

  // "depthwise_avx2"
  std::string kernel_name(std::string_view stem) const {
    return fmt::format("{}_{}", stem, name_of(kernels.isa));
  }
  // For steps that the compiler leaves only in float32.
  Result<void> expect_float32() const;
  // The distance from one run of the last axis to the next.
  int64_t input_pitch(size_t index) const;
  int64_t output_pitch() const;
};

// One run of one step.
struct Call {
  std::span<std::byte*const> inputs, outputs;
  std::byte* workspace;  // shared by the threads
  std::byte* scratch;    // scratch_stride bytes for each thread
  int64_t scratch_stride;
  ThreadPool& pool;
  // Set to a string literal if the data is invalid, such as an index out of range.
  std::atomic<const char*>& failure;

  // Null for an optional input that is absent.
  template <class T = std::byte>
  const T* input(size_t index) const {
    return index < inputs.size() ? reinterpret_cast<const T*>(inputs[index]) : nullptr;
  }
  template <class T = std::byte>
  T* output(size_t index = 0) const {
    return reinterpret_cast<T*>(outputs[index]);
  }

  // Calls task(index, scratch) for each index below `count`, on any thread.
  template <class Task>
  void for_each(int64_t count, const Task& task) const {
    pool.for_each(count, [&](int64_t index, int thread) { task(index, scratch + thread * scratch_stride); });
  }
  // Calls task(first, last) for ranges that cover `count` items, each of which costs about `weight` elements.
  template <class Task>
  void for_ranges(int64_t count, int64_t weight, const Task& task) const {
    constexpr int64_t kElementsWorthAThread = 16384;
    const int64_t grain = divide_up(kElementsWorthAThread, std::max<int64_t>(weight, 1));
    pool.for_each(divide_up(count, grain), [&](int64_t index, int /*thread*/) {
      task(index * grain, std::min(count, (index + 1) * grain));
    });
  }
};

struct Routine {
  std::string kernel;
  std::function<void(const Call&)> run;
  // Both are aligned to kAlignment, and hold whatever the last step left there.
  int64_t scratch_bytes = 0;
  int64_t workspace_bytes = 0;
  // The constant inputs that the routine has its own copy of, so that the session need not keep them.
  std::vector<size_t> packed_inputs;
  // Set if the step can be part of a chain, which then calls this in place of `run`.
  std::optional<RowWork> rows;
  // The inputs whose memory the output may reuse.
  std::vector<size_t> overwritable;
  // The number of kernel candidates for the step. All give the same integer results.
  int64_t choices = 1;

  static Routine of_rows(std::string kernel, RowWork work, int64_t scratch_bytes = 0);
};

// Distributes the rows among the threads.
void run_in_bands(const RowWork& work, const Call& call);

Result<Routine> prepare_step(const Op& op, const StepContext& step);

// One for each of ops::All, in steps/.
Result<Routine> prepare(const ops::Attention& op, const StepContext& step);
Result<Routine> prepare(const ops::Binary& op, const StepContext& step);
Result<Routine> prepare(const ops::Cast& op, const StepContext& step);
Result<Routine> prepare(const ops::Concat& op, const StepContext& step);
Result<Routine> prepare(const ops::Conv& op, const StepContext& step);
Result<Routine> prepare(const ops::ConvTranspose& op, const StepContext& step);
Result<Routine> prepare(const ops::Cumulate& op, const StepContext& step);
Result<Routine> prepare(const ops::Dequantize& op, const StepContext& step);
Result<Routine> prepare(const ops::DynamicQuantize& op, const StepContext& step);
Result<Routine> prepare(const ops::Expand& op, const StepContext& step);
Result<Routine> prepare(const ops::FromFloat8& op, const StepContext& step);
Result<Routine> prepare(const ops::Gather& op, const StepContext& step);
Result<Routine> prepare(const ops::GatherAt& op, const StepContext& step);
Result<Routine> prepare(const ops::GridSample& op, const StepContext& step);
Result<Routine> prepare(const ops::Lookup& op, const StepContext& step);
Result<Routine> prepare(const ops::MatMul& op, const StepContext& step);
Result<Routine> prepare(const ops::Normalize& op, const StepContext& step);
Result<Routine> prepare(const ops::Pad& op, const StepContext& step);
Result<Routine> prepare(const ops::Pool& op, const StepContext& step);
Result<Routine> prepare(const ops::Quantize& op, const StepContext& step);
Result<Routine> prepare(const ops::QuantizedAdd& op, const StepContext& step);
Result<Routine> prepare(const ops::QuantizedAveragePool& op, const StepContext& step);
Result<Routine> prepare(const ops::QuantizedConv& op, const StepContext& step);
Result<Routine> prepare(const ops::QuantizedMul& op, const StepContext& step);
Result<Routine> prepare(const ops::Recurrent& op, const StepContext& step);
Result<Routine> prepare(const ops::Reduce& op, const StepContext& step);
Result<Routine> prepare(const ops::Reshape& op, const StepContext& step);
Result<Routine> prepare(const ops::Resize& op, const StepContext& step);
Result<Routine> prepare(const ops::RoiAlign& op, const StepContext& step);
Result<Routine> prepare(const ops::ScaledDense& op, const StepContext& step);
Result<Routine> prepare(const ops::ScatterAt& op, const StepContext& step);
Result<Routine> prepare(const ops::Select& op, const StepContext& step);
Result<Routine> prepare(const ops::Slice& op, const StepContext& step);
Result<Routine> prepare(const ops::Softmax& op, const StepContext& step);
Result<Routine> prepare(const ops::ToFloat8& op, const StepContext& step);
Result<Routine> prepare(const ops::TopK& op, const StepContext& step);
Result<Routine> prepare(const ops::Transpose& op, const StepContext& step);
Result<Routine> prepare(const ops::Unary& op, const StepContext& step);

}  // namespace edgewise::runtime
