#include "report/operators.h"

#include <algorithm>

#include "base/text.h"
#include "compiler/formats/caffe/layer.h"
#include "compiler/formats/onnx/operators.h"
#include "report/layout.h"

namespace edgewise {
namespace {

using OperatorRows = std::vector<OperatorList::Row>;

constexpr std::string_view kOperatorsPage = R"(# Operators

`edgewise operators --markdown` writes this page from the importers' tables.
A model that uses anything else is refused with exit status 3, and the message names what it lacks.

## ONNX

{} operators, for opsets {} to {}. Local functions are inlined.

- Elements are float16, float32, float64, bool, or integers of 8 to 64 bits. Convolution, pooling and softmax
  do not take float64. There are no strings, sequences, optionals, bfloat16, or narrower floats but float8e4m3fn.
- int4 and uint4 tensors may be stored, quantized to, moved, cast and dequantized, but are no inputs or outputs.
  So may float8e4m3fn ones, but for casting.
- Shapes are fixed at compile time, so an input that decides one must be a constant. `run` binds it from the
  array that it is given; other commands take `--const NAME=VALUE`.

{}
## Caffe

{} layer types, as `layer` or the older `layers`. [Caffe models](caffe.md) says how the files are read.

{})";

std::string unlimited_names(OperatorRows rows) {
  std::erase_if(rows, [](const OperatorList::Row& row) { return !row.limits.empty(); });
  return paragraph(join(rows, [](const OperatorList::Row& row) { return row.name; }));
}

std::string operator_section(const OperatorRows& rows, bool is_markdown) {
  std::string text = unlimited_names(rows) + (is_markdown ? "\n| With limits | |\n|---|---|\n" : "\n");
  for (const auto& [name, limits] : rows) {
    if (limits.empty()) continue;
    text += is_markdown ? fmt::format("| {} | {} |\n", name, limits)
                        : paragraph(fmt::format("{}: {}", name, limits));
  }
  return text;
}

}  // namespace

OperatorList OperatorList::supported() {
  OperatorList list{formats::kOldestOpset, formats::kNewestOpset, {}, {{"Input"}}};
  for (const formats::OnnxOperator& row : formats::onnx_operators())
    list.onnx.push_back({row.name, row.limits});
  for (const caffe::LayerType& row : caffe::layer_types()) list.caffe.push_back({row.name, row.limits});
  std::sort(list.caffe.begin(), list.caffe.end(), [](const Row& a, const Row& b) { return a.name < b.name; });
  return list;
}

std::string as_text(const OperatorList& list) {
  return fmt::format("ONNX, opsets {} to {}\n\n{}\nCaffe\n\n{}", list.oldest_opset, list.newest_opset,
                     operator_section(list.onnx, false), operator_section(list.caffe, false));
}

std::string as_markdown(const OperatorList& list) {
  return fmt::format(kOperatorsPage, list.onnx.size(), list.oldest_opset, list.newest_opset,
                     operator_section(list.onnx, true), list.caffe.size(),
                     operator_section(list.caffe, true));
}

}  // namespace edgewise
