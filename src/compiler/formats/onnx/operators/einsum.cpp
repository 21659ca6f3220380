// Einsum, as a chain of matrix products from left to right.
#include <algorithm>
#include <map>

#include "compiler/formats/onnx/operators.h"
#include "compiler/formats/onnx/operators/windows.h"

namespace edgewise::formats {
namespace {

// One character for each axis. Those of an ellipsis are digits, aligned at the right as in broadcasting.
using Labels = std::string;
constexpr std::string_view kEllipsisLabels = "01234567";
static_assert(kEllipsisLabels.size() == kMaxRank);

bool has_label(const Labels& labels, char label) { return labels.find(label) != Labels::npos; }

// The labels that are, or are not, among `others`.
Labels labels_where(Labels labels, const Labels& others, bool are_among) {
  std::erase_if(labels, [&](char label) { return has_label(others, label) != are_among; });
  return labels;
}

Result<Labels> parse_labels(const std::string& term, int64_t ellipsis_axes) {
  Labels labels = term;
  const size_t ellipsis = term.find("...");
  if (ellipsis != std::string::npos) labels.erase(ellipsis, 3);
  const auto is_letter = [](char c) { return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z'); };
  if (!std::ranges::all_of(labels, is_letter)) return invalid("'{}' is not a list of axes", term);
  if (ellipsis != std::string::npos)
    labels.insert(ellipsis,
                  kEllipsisLabels.substr(kMaxRank - std::clamp<int64_t>(ellipsis_axes, 0, kMaxRank)));
  return labels;
}

struct Equation {
  std::vector<Labels> inputs;
  Labels output;
  std::map<char, int64_t> sizes;

  static Result<Equation> of(OnnxNode& n) {
    std::string text = n.text("equation", "");
    if (text.size() > 1024) return invalid("the equation is over 1024 characters long");
    std::erase(text, ' ');
    const size_t arrow = text.find("->");
    const std::string terms = text.substr(0, arrow) + ",";
    if (static_cast<size_t>(std::ranges::count(terms, ',')) != n.input_count())
      return invalid("the equation '{}' does not have {} operands", text, n.input_count());
    Equation equation;
    size_t start = 0;
    for (const ValueId input : EW_TRY(n.all_inputs())) {
      const std::string term = terms.substr(start, terms.find(',', start) - start);
      start += term.size() + 1;
      EW_TRY(equation.add_input(term, n.graph().shape(input)));
    }
    EW_TRY(equation.set_output(arrow == std::string::npos ? equation.implied_output(terms)
                                                          : text.substr(arrow + 2)));
    return equation;
  }

  Result<void> add_input(const std::string& term, const Shape& shape) {
    const Labels labels = EW_TRY(parse_labels(term, std::ssize(shape) - (std::ssize(term) - 3)));
    bool fits = labels.size() == shape.size();
    for (size_t i = 0; fits && i < labels.size(); ++i) {
      int64_t& size = sizes.emplace(labels[i], 1).first->second;
      if (size == 1) size = shape[i];
      fits = (shape[i] == size || shape[i] == 1) && shape[i] == shape[labels.find(labels[i])];
    }
    if (!fits) return invalid("'{}' does not suit an operand of {}", term, format_shape(shape));
    inputs.push_back(labels);
    return {};
  }

  // The ellipsis, and then the letters that stand once, in the order of their codes.
  std::string implied_output(const std::string& terms) const {
    std::string term = "...";
    for (const auto& entry : sizes) {
      if (std::ranges::count(terms, entry.first) == 1) term += entry.first;
    }
    return term;
  }

  Result<void> set_output(const std::string& term) {
    output = EW_TRY(parse_labels(term, std::distance(sizes.begin(), sizes.lower_bound('A'))));
    for (size_t i = 0; i < output.size(); ++i) {
      if (!sizes.contains(output[i]) || output.find(output[i]) != i)
        return invalid("the output '{}' repeats an axis, or names one that no operand has", term);
    }
    return {};
  }

  Shape shape_of(const Labels& labels) const {
    Shape shape;
    for (const char label : labels) shape.push_back(sizes.at(label));
    return shape;
  }
};

// An operand without its axes of size 1, which leaves nothing to broadcast.
struct Factor {
  Operand value;
  Labels labels;
};

class Contraction {
 public:
  Contraction(OnnxNode& n, const Equation& equation) : n_(n), equation_(equation) {}

  Operand run() {
    Factor result = operand(0);
    for (size_t i = 1; i < equation_.inputs.size(); ++i) {
      Labels needed = equation_.output;
      for (size_t later = i + 1; later < equation_.inputs.size(); ++later) needed += equation_.inputs[later];
      result = contracted(result, operand(i), needed);
    }
    result = summed(result, equation_.output);
    const Operand ordered = in_order(result, labels_where(equation_.output, result.labels, true));
    return n_.reshape(ordered, equation_.shape_of(equation_.output));
  }

 private:
  Factor operand(size_t index) {
    Labels labels;
    for (int64_t axis = 0; axis < n_.rank(index); ++axis) {
      if (n_.shape(index)[axis] != 1) labels += equation_.inputs[index][axis];
    }
    return without_repeats({n_.reshape(n_.input(index), equation_.shape_of(labels)), labels});
  }

  // With the two axes last and taken as one, a diagonal is every (size + 1)th element.
  Factor without_repeats(const Factor& x) {
    for (size_t first = 0; first < x.labels.size(); ++first) {
      const char label = x.labels[first];
      const size_t second = x.labels.find(label, first + 1);
      if (second == Labels::npos) continue;
      const Labels labels = Labels(x.labels).erase(second, 1).erase(first, 1) + label;
      const int64_t size = equation_.sizes.at(label), rank = std::ssize(x.labels);
      const Axes order = ops::permuted(order_with_last(static_cast<int64_t>(second), rank),
                                       order_with_last(static_cast<int64_t>(first), rank));
      ops::Slice diagonal{Shape(rank - 1, 0), Shape(rank - 1, 1), equation_.shape_of(labels)};
      diagonal.steps.back() = size + 1;
      Shape flat = diagonal.shape;
      flat.back() = size * size;
      return without_repeats({n_.add(diagonal, {n_.reshape(n_.transpose(x.value, order), flat)}), labels});
    }
    return x;
  }

  Factor summed(const Factor& x, const Labels& needed) {
    const Labels kept = labels_where(x.labels, needed, true);
    if (kept == x.labels) return x;
    const ops::Reduce sum{ops::ReduceKind::kSum, axes_of(x, labels_where(x.labels, needed, false))};
    return {n_.reshape(n_.add(sum, {x.value}), equation_.shape_of(kept)), kept};
  }

  Factor contracted(const Factor& left, const Factor& right, const Labels& needed) {
    const Factor a = summed(left, needed + right.labels), b = summed(right, needed + left.labels);
    const Labels shared = labels_where(a.labels, b.labels, true);
    const Labels batch = labels_where(shared, needed, true), depth = labels_where(shared, needed, false);
    const Labels rows = labels_where(a.labels, shared, false),
                 columns = labels_where(b.labels, shared, false);
    const auto as_matrices = [&](const Factor& x, const Labels& down, const Labels& across) {
      Shape shape = {product(equation_.shape_of(down)), product(equation_.shape_of(across))};
      if (!batch.empty()) shape.insert(shape.begin(), product(equation_.shape_of(batch)));
      return n_.reshape(in_order(x, batch + down + across), shape);
    };
    const Operand x = as_matrices(a, rows, depth), y = as_matrices(b, depth, columns);
    const Labels labels = batch + rows + columns;
    return {
        n_.reshape(depth.empty() ? n_.multiply(x, y) : matrix_product(n_, x, y), equation_.shape_of(labels)),
        labels};
  }

  static Axes axes_of(const Factor& x, const Labels& labels) {
    Axes axes;
    for (const char label : labels) axes.push_back(static_cast<int64_t>(x.labels.find(label)));
    return axes;
  }

  Operand in_order(const Factor& x, const Labels& labels) {
    return n_.transpose(x.value, axes_of(x, labels));
  }

  OnnxNode& n_;
  const Equation& equation_;
};

Operand lower_einsum(OnnxNode& n) {
  const Equation equation = EW_TRY(Equation::of(n));
  return Contraction(n, equation).run();
}

constexpr OnnxOperator kEinsum[] = {
    {"Einsum", {1, 64}, lower_einsum, "at most 64 operands, multiplied from left to right"},
};

}  // namespace

OnnxOperators einsum_operators() { return kEinsum; }

}  // namespace edgewise::formats
