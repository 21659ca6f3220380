// The error of each channel of an output, beside how much that channel varies.
//
// An SQNR over a whole tensor hides two faults. Large channels, such as box coordinates, drown small ones,
// such as scores. And a channel's mean counts as signal, though only its variation tells one input from
// another.
#pragma once

#include <cmath>
#include <optional>
#include <vector>

#include "base/tensor.h"
#include "evaluation/metrics/intervals.h"
#include "evaluation/metrics/similarity.h"

namespace edgewise {

// Every SQNR here is that of channels with their means removed, in dB. Each is infinite where there is no
// error.
struct ChannelSummary {
  // How the output is read, as far as its shape and range show.
  enum class Kind {
    kFeatures,  // many values that are read together: logits, an embedding, a detector's head
    kValues,    // a few numbers, each read by itself: a regression, a probability
    kVector,    // some dozens, which may be either
    kImage,     // one or three planes of pixels
  };

  Kind kind = Kind::kFeatures;
  int64_t channels = 0;
  bool is_centered = false;  // with too few values, means cannot be told from signal, and stay
  double sqnr_db = INFINITY;
  double scores_sqnr_db = INFINITY;  // of the channels that stay within 0..1, together
  int64_t worst_channel = 0;
  double worst_sqnr_db = INFINITY;

  void fields(RecordVisitor& visit);
};

// Whether an output of this shape is read as a batch of images.
bool is_image_shape(const Shape& shape);

inline std::span<const std::string_view> names_of(ChannelSummary::Kind /*unused*/) {
  static constexpr std::string_view kNames[] = {"features", "values", "vector", "image"};
  return kNames;
}

class ChannelErrors {
 public:
  // One inference. Every call has the same shape. Elements that are not finite on both sides are left out.
  void add(const Tensor& actual, const Tensor& expected);

  ChannelSummary summary() const { return summary_without(groups_.size()); }
  // The summary without each group of inferences in turn, for a jackknife.
  std::vector<ChannelSummary> leave_one_out() const;

  // Statistics of one channel's expected values, and the squared error.
  struct Sums {
    double count = 0, sum = 0, squares = 0, min = INFINITY, max = -INFINITY, noise = 0;

    void merge(const Sums& other);
  };
  // A channel's elements come in runs of `stride`.
  struct Layout {
    int64_t channels = 1, stride = 1;
    ChannelSummary::Kind kind = ChannelSummary::Kind::kFeatures;
    bool is_vector = false;  // a channel has one value in each sample
  };

 private:
  ChannelSummary summary_without(size_t group) const;

  Layout layout_;
  std::vector<std::vector<Sums>> groups_;
  int64_t inferences_ = 0;
};

}  // namespace edgewise
