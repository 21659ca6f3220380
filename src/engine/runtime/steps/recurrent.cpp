// The input's term of every gate is one large GEMM, computed first. Each time step then adds the state's
// term. States and gates are padded to full panels, and the two directions run in parallel.
#include <array>

#include "engine/runtime/panels.h"
#include "engine/runtime/routine.h"

namespace edgewise::runtime {
namespace {

using ops::Recurrent;

// A product with one gate's [hidden, depth] weights.
class GateProduct {
 public:
  static constexpr int64_t kRowsAtOnce = 96;

  // With a `row_stride` of 0, the rows are padded states.
  GateProduct(const kernels::Kernels& kernels, int64_t hidden, int64_t depth, int64_t row_stride)
      : panels_(kernels.gemm_f32, hidden, {{0, depth}}),
        depth_(depth),
        row_stride_(row_stride ? row_stride : padded()) {
    for (int64_t row = 0; row < kRowsAtOnce; ++row) row_offsets_.push_back(row * row_stride_);
  }

  std::string name() const { return panels_.name("f32"); }
  int64_t padded() const { return panels_.count() * panels_.width(); }
  int64_t packed_elements() const { return panels_.count() * panels_.panel_elements(); }
  int64_t scratch_bytes() const { return kRowsAtOnce * panels_.width() * 4; }

  void pack(const float* weights, float* packed) const {
    for (int64_t panel = 0; panel < panels_.count(); ++panel) {
      const auto row_of = [&](int64_t k) { return weights + panel * panels_.width() * depth_ + k; };
      panels_.pack(panel, row_of, depth_, packed + panel * panels_.panel_elements());
    }
  }

  // sums, of [rows, padded()], += x * weights
  void add(const float* x, int64_t rows, const float* packed, float* sums, std::byte* scratch) const {
    for (int64_t panel = 0; panel < panels_.count(); ++panel) {
      for (int64_t row = 0; row < rows; row += kRowsAtOnce) {
        float* tile = sums + row * padded() + panel * panels_.width();
        panels_.multiply({.input = x + row * row_stride_,
                          .row_offsets = row_offsets_.data(),
                          .rows = std::min(rows - row, kRowsAtOnce),
                          .weights = packed + panel * panels_.panel_elements(),
                          .initial = tile,
                          .initial_stride = padded(),
                          .output = tile,
                          .output_stride = padded(),
                          .columns = panels_.width()},
                         reinterpret_cast<float*>(scratch));
      }
    }
  }

 private:
  Panels<float> panels_;
  int64_t depth_, row_stride_;
  std::vector<int64_t> row_offsets_;
};

class RecurrentLayer {
 public:
  RecurrentLayer(const Recurrent& op, const StepContext& step)
      : op_(op),
        kernels_(&step.kernels),
        steps_(step.inputs[0].shape[0]),
        batch_(step.inputs[0].shape[1]),
        features_(step.inputs[0].shape[2]),
        hidden_(step.outputs[0].shape[3]),
        of_input_(step.kernels, hidden_, features_, features_),
        of_state_(step.kernels, hidden_, hidden_, 0),
        padded_(of_state_.padded()) {
    for (size_t i = 0; i < is_given_.size(); ++i) is_given_[i] = step.inputs[i].elements() > 0;
  }

  std::string name() const { return "recurrent_" + of_state_.name(); }
  int64_t packed_elements() const { return all_gates() * gate_weights(); }
  int64_t scratch_bytes() const { return of_state_.scratch_bytes(); }
  int64_t work_elements() const {
    return (all_gates() * steps_ + op_.directions() * kPlanesPerPass) * plane();
  }

  // For each direction and gate, the input's weights and then the state's.
  void pack(const float* weights, const float* state_weights, float* packed) const {
    for (int64_t gate = 0; gate < all_gates(); ++gate, packed += gate_weights()) {
      of_input_.pack(weights + gate * hidden_ * features_, packed);
      of_state_.pack(state_weights + gate * hidden_ * hidden_, packed + of_input_.packed_elements());
    }
  }

  void run(const Call& call, const float* packed, float* work) const {
    for (int64_t item = 0; item < batch_; ++item) {
      if (length_of(call, item) < 0 || length_of(call, item) > steps_)
        return call.failure.store("a sequence length is out of range");
    }
    call.for_each(all_gates(), [&](int64_t gate, std::byte* scratch) {
      float* sums = work + gate * steps_ * plane();
      std::fill_n(sums, steps_ * plane(), 0.0f);
      add_bias(call, gate, /*of_state=*/false, sums, steps_ * batch_);
      if (!resets_product(gate)) add_bias(call, gate, /*of_state=*/true, sums, steps_ * batch_);
      of_input_.add(call.input<float>(0), steps_ * batch_, packed + gate * gate_weights(), sums, scratch);
    });
    call.for_each(op_.directions(), [&](int64_t direction, std::byte* scratch) {
      const int64_t gate = direction * op_.gates();
      float* own = work + (all_gates() * steps_ + direction * kPlanesPerPass) * plane();
      run_pass({call, direction, packed + gate * gate_weights() + of_input_.packed_elements(),
                work + gate * steps_ * plane(), own, own + plane(), own + 2 * plane(), own + 3 * plane(),
                scratch});
    });
  }

 private:
  static constexpr int64_t kPlanesPerPass = 4;

  // One direction's pass through the sequence.
  struct Pass {
    const Call& call;
    int64_t direction;
    const float* state_weights;
    float* sums;                                   // for each gate and step, a plane
    float *state, *cell, *next_state, *next_cell;  // a plane each
    std::byte* scratch;
  };

  int64_t plane() const { return batch_ * padded_; }
  int64_t all_gates() const { return op_.directions() * op_.gates(); }
  int64_t gate_weights() const { return of_input_.packed_elements() + of_state_.packed_elements(); }
  // Whether the reset gate scales the state's whole term, bias included.
  bool resets_product(int64_t gate) const {
    return op_.cell == ops::Cell::kGru && op_.linear_before_reset && gate % 3 == 2;
  }
  int64_t length_of(const Call& call, int64_t item) const {
    return is_given_[Recurrent::kLengths] ? call.input<int32_t>(Recurrent::kLengths)[item] : steps_;
  }

  void add_bias(const Call& call, int64_t gate, bool of_state, float* sums, int64_t rows) const {
    if (!is_given_[Recurrent::kBias]) return;
    const float* bias = call.input<float>(Recurrent::kBias) +
                        (gate + (gate / op_.gates() + of_state) * op_.gates()) * hidden_;
    for (float* row = sums; row < sums + rows * padded_; row += padded_)
      kernels_->binary({ops::BinaryKind::kAdd}, {row, 1, bias, 1, row, hidden_});
  }

  void add_peephole(const Pass& s, int64_t gate, const float* cell, float* sums) const {
    if (!is_given_[Recurrent::kPeepholes]) return;
    const float* weights = s.call.input<float>(Recurrent::kPeepholes) + (3 * s.direction + gate) * hidden_;
    for (int64_t row = 0; row < plane(); row += padded_) {
      for (int64_t i = 0; i < hidden_; ++i) sums[row + i] += weights[i] * cell[row + i];
    }
  }

  float* sums_of(const Pass& s, int64_t gate, int64_t step) const {
    return s.sums + (gate * steps_ + step) * plane();
  }

  float* add_state(const Pass& s, int64_t gate, const float* state, float* sums) const {
    of_state_.add(state, batch_, s.state_weights + gate * gate_weights(), sums, s.scratch);
    return sums;
  }

  float* activate(const ops::Unary& activation, float* sums) const {
    if (!op_.clip.is_open()) kernels_->unary(ops::Unary::clamping(op_.clip), sums, sums, plane());
    kernels_->unary(activation, sums, sums, plane());
    return sums;
  }

  void rnn_step(const Pass& s, int64_t step) const {
    std::copy_n(activate(op_.gate, add_state(s, 0, s.state, sums_of(s, 0, step))), plane(), s.next_state);
  }

  void gru_step(const Pass& s, int64_t step) const {
    const float* update = activate(op_.gate, add_state(s, 0, s.state, sums_of(s, 0, step)));
    const float* reset = activate(op_.gate, add_state(s, 1, s.state, sums_of(s, 1, step)));
    float *content = sums_of(s, 2, step), *share = s.next_cell;  // a GRU has no cell
    const int64_t count = plane();
    if (op_.linear_before_reset) {
      std::fill_n(share, count, 0.0f);
      add_bias(s.call, 3 * s.direction + 2, /*of_state=*/true, share, batch_);
      add_state(s, 2, s.state, share);
#pragma omp simd
      for (int64_t i = 0; i < count; ++i) content[i] += reset[i] * share[i];
    } else {
      kernels_->binary({ops::BinaryKind::kMul}, {reset, 1, s.state, 1, share, count});
      add_state(s, 2, share, content);
    }
    activate(op_.content, content);
#pragma omp simd
    for (int64_t i = 0; i < count; ++i)
      s.next_state[i] = (1 - update[i]) * content[i] + update[i] * s.state[i];
  }

  void lstm_step(const Pass& s, int64_t step) const {
    const auto gate = [&](int64_t index, const float* cell) {
      float* sums = add_state(s, index, s.state, sums_of(s, index, step));
      add_peephole(s, index, cell, sums);
      return activate(op_.gate, sums);
    };
    const float* input = gate(0, s.cell);
    const float* forget = op_.input_forget ? nullptr : gate(2, s.cell);
    const float* content = activate(op_.content, add_state(s, 3, s.state, sums_of(s, 3, step)));
    for (int64_t i = 0; i < plane(); ++i)
      s.next_cell[i] = (forget ? forget[i] : 1 - input[i]) * s.cell[i] + input[i] * content[i];
    const float* output = gate(1, s.next_cell);
    kernels_->unary(op_.output, s.next_cell, s.next_state, plane());
    kernels_->binary({ops::BinaryKind::kMul}, {output, 1, s.next_state, 1, s.next_state, plane()});
  }

  void start_from(const Pass& s, size_t input, float* values) const {
    std::fill_n(values, plane(), 0.0f);
    for (int64_t item = 0; is_given_[input] && item < batch_; ++item) {
      if (length_of(s.call, item) == 0) continue;
      std::copy_n(s.call.input<float>(input) + (s.direction * batch_ + item) * hidden_, hidden_,
                  values + item * padded_);
    }
  }

  // A sequence skips the steps past its length, in either direction.
  void run_pass(const Pass& s) const {
    const bool is_lstm = op_.cell == ops::Cell::kLstm;
    const bool is_reversed = s.direction == 1 || op_.direction == ops::Direction::kReverse;
    const auto take_step = is_lstm                       ? &RecurrentLayer::lstm_step
                           : op_.cell == ops::Cell::kGru ? &RecurrentLayer::gru_step
                                                         : &RecurrentLayer::rnn_step;
    start_from(s, Recurrent::kFirstState, s.state);
    start_from(s, Recurrent::kFirstCell, s.cell);
    for (int64_t done = 0; done < steps_; ++done) {
      const int64_t step = is_reversed ? steps_ - 1 - done : done;
      (this->*take_step)(s, step);
      float* y = s.call.output<float>() + (step * op_.directions() + s.direction) * batch_ * hidden_;
      for (int64_t item = 0; item < batch_; ++item, y += hidden_) {
        if (step >= length_of(s.call, item)) {
          std::fill_n(y, hidden_, 0.0f);
          continue;
        }
        std::copy_n(s.next_state + item * padded_, hidden_, y);
        std::copy_n(y, hidden_, s.state + item * padded_);
        if (is_lstm) std::copy_n(s.next_cell + item * padded_, hidden_, s.cell + item * padded_);
      }
    }
    for (int64_t item = 0; item < batch_; ++item) {
      const int64_t offset = (s.direction * batch_ + item) * hidden_;
      std::copy_n(s.state + item * padded_, hidden_, s.call.output<float>(1) + offset);
      if (is_lstm) std::copy_n(s.cell + item * padded_, hidden_, s.call.output<float>(2) + offset);
    }
  }

  Recurrent op_;
  const kernels::Kernels* kernels_;
  int64_t steps_, batch_, features_, hidden_;
  GateProduct of_input_, of_state_;
  int64_t padded_;
  std::array<bool, Recurrent::kInputs.most> is_given_{};
};

}  // namespace

Result<Routine> prepare(const Recurrent& op, const StepContext& step) {
  EW_TRY(step.expect_float32());
  const RecurrentLayer layer(op, step);
  const TensorType packed_type{DType::kFloat32, {layer.packed_elements()}};
  EW_TRY(packed_type.check());
  Routine routine{step.kernel_name(layer.name()), nullptr, layer.scratch_bytes(), layer.work_elements() * 4};
  const Tensor *weights = step.constants[Recurrent::kWeights],
               *state_weights = step.constants[Recurrent::kStateWeights];
  if (weights && state_weights) {
    const Tensor packed = step.store.packed_floats(layer.packed_elements(), [&](float* to) {
      layer.pack(weights->values<float>().data(), state_weights->values<float>().data(), to);
    });
    routine.packed_inputs = {Recurrent::kWeights, Recurrent::kStateWeights};
    routine.run = [=](const Call& call) {
      layer.run(call, packed.values<float>().data(), reinterpret_cast<float*>(call.workspace));
    };
    return routine;
  }
  routine.workspace_bytes += packed_type.bytes();
  routine.run = [=](const Call& call) {
    auto* packed = reinterpret_cast<float*>(call.workspace);
    layer.pack(call.input<float>(Recurrent::kWeights), call.input<float>(Recurrent::kStateWeights), packed);
    layer.run(call, packed, packed + layer.packed_elements());
  };
  return routine;
}

}  // namespace edgewise::runtime
