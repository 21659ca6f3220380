#include "compiler/formats/onnx/writer/writer.h"

namespace edgewise::formats {
namespace {

void add_activations(const ops::Recurrent& op, NodeAttributes& attributes) {
  using ops::UnaryKind;
  const ops::Unary all[] = {op.gate, op.content, op.output};
  std::vector<std::string> names;
  std::vector<float> alphas, betas;
  for (int64_t i = 0; i < op.directions() * op.activations(); ++i) {
    const auto [kind, alpha, beta] = all[i % op.activations()];
    names.push_back(kind == UnaryKind::kClamp ? "Relu" : word_of(kind));
    if (kind == UnaryKind::kElu || kind == UnaryKind::kLeakyRelu || kind == UnaryKind::kHardSigmoid)
      alphas.push_back(alpha);
    if (kind == UnaryKind::kHardSigmoid) betas.push_back(beta);
  }
  attributes.emplace_back("activations", names);
  if (!alphas.empty()) attributes.emplace_back("activation_alpha", alphas);
  if (!betas.empty()) attributes.emplace_back("activation_beta", betas);
}

}  // namespace

Result<Names> write(OnnxWriter& w, const ops::Recurrent& op) {
  NodeAttributes attributes = {{"direction", word_of(op.direction)},
                               {"hidden_size", w.result().shape.back()}};
  add_activations(op, attributes);
  if (!op.clip.is_open()) attributes.emplace_back("clip", op.clip.high);
  if (op.linear_before_reset) attributes.emplace_back("linear_before_reset", int64_t{1});
  if (op.input_forget) attributes.emplace_back("input_forget", int64_t{1});
  Names inputs;
  for (size_t i = 0; i < w.node().inputs.size(); ++i)
    inputs.push_back(w.type(i).shape == Shape{0} ? "" : w.input(i));
  while (inputs.back().empty()) inputs.pop_back();
  return w.add(name_of(op.cell), inputs, attributes, w.node().outputs.size());
}

}  // namespace edgewise::formats
