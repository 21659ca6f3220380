// Products of two computed matrices, as in attention. Each task packs the panel that it needs.
#include "engine/runtime/any_type.h"
#include "engine/runtime/panels.h"
#include "engine/runtime/routine.h"
#include "engine/runtime/walk.h"

namespace edgewise::runtime {
namespace {

struct MatrixBatch {
  int64_t rows, depth, columns;
  Walk<2> matrices;  // offsets count whole matrices

  static MatrixBatch of(const StepContext& step) {
    const Shape& output = step.outputs[0].shape;
    TensorTypes batches = step.inputs;
    for (TensorType& batch : batches) batch.shape.resize(batch.rank() - 2);
    return {output[output.size() - 2], step.inputs[0].shape.back(), output.back(),
            Walk<2>::broadcasting({output.begin(), output.end() - 2}, batches)};
  }
};

Routine matmul_f32(const MatrixBatch& m, const StepContext& step) {
  constexpr int64_t kRowsAtOnce = 192;
  const Panels<float> panels(step.kernels.gemm_f32, m.columns, {{0, m.depth}});
  std::vector<int64_t> row_offsets;
  for (int64_t row = 0; row < std::min(m.rows, kRowsAtOnce); ++row) row_offsets.push_back(row * m.depth);
  const auto run = [m, panels, row_offsets, zeros = std::vector<float>(panels.width())](const Call& call) {
    call.for_each(m.matrices.elements() * panels.count(), [&](int64_t task, std::byte* scratch) {
      const int64_t matrix = task / panels.count(), panel = task % panels.count();
      auto* packed = reinterpret_cast<float*>(scratch);
      m.matrices.for_each_element(matrix, matrix + 1, [&](int64_t /*matrix*/, const auto& at) {
        const float* b = call.input<float>(1) + at[1] * m.depth * m.columns + panel * panels.width();
        panels.pack(
            panel, [&](int64_t k) { return b + k * m.columns; }, 1, packed);
        for (int64_t row = 0; row < m.rows; row += kRowsAtOnce) {
          panels.multiply(
              {.input = call.input<float>(0) + (at[0] * m.rows + row) * m.depth,
               .row_offsets = row_offsets.data(),
               .rows = std::min(m.rows - row, int64_t{kRowsAtOnce}),
               .weights = packed,
               .initial = zeros.data(),
               .output = call.output<float>() + (matrix * m.rows + row) * m.columns + panel * panels.width(),
               .output_stride = m.columns,
               .columns = panels.columns_of(panel)},
              packed + panels.panel_elements());
        }
      });
    });
  };
  return {step.kernel_name(panels.name("f32")), run,
          (panels.panel_elements() + kRowsAtOnce * panels.width()) * 4};
}

template <class Wide>
Routine matmul_of_any_type(const MatrixBatch& m, DType dtype) {
  // Unsigned, so that overflow wraps.
  using Total = std::conditional_t<std::is_integral_v<Wide>, uint64_t, Wide>;
  const auto multiply_row = [m, dtype](const Call& call, int64_t a, int64_t b, int64_t output) {
    for_each_chunk(m.columns, [&](int64_t done, int64_t count) {
      WideChunk<Wide> sums{}, x, w;
      for (int64_t k = 0; k < m.depth; ++k) {
        x.load(call.input(0), dtype, a + k, 1);
        w.load(call.input(1), dtype, b + k * m.columns + done, count);
        for (int64_t i = 0; i < count; ++i)
          sums.values[i] = Total(sums.values[i]) + Total(x.values[0]) * Total(w.values[i]);
      }
      sums.store(call.output(), dtype, output + done, count);
    });
  };
  return {"matmul_any", [m, multiply_row](const Call& call) {
            m.matrices.for_each_element(0, m.matrices.elements(), [&](int64_t matrix, const auto& at) {
              for (int64_t row = 0; row < m.rows; ++row) {
                multiply_row(call, (at[0] * m.rows + row) * m.depth, at[1] * m.depth * m.columns,
                             (matrix * m.rows + row) * m.columns);
              }
            });
          }};
}

}  // namespace

Result<Routine> prepare(const ops::MatMul& /*op*/, const StepContext& step) {
  const MatrixBatch batch = MatrixBatch::of(step);
  const DType dtype = step.inputs[0].dtype;
  if (dtype == DType::kFloat32 && batch.depth > 0) return matmul_f32(batch, step);
  return with_wide_type(dtype, [&](auto wide) { return matmul_of_any_type<decltype(wide)>(batch, dtype); });
}

}  // namespace edgewise::runtime
