#include <set>

#include "base/text.h"
#include "compiler/analysis/layer.h"
#include "report/inspection.h"

namespace edgewise {
namespace {

Cell count_cell(std::optional<int64_t> count) { return count ? Cell(*count) : Cell("unknown"); }

Cell support_cell(ModelInfo::Support answer) { return std::string(name_of(answer)); }

Sheet models_sheet(const InspectResults& results) {
  std::set<std::string> classes;
  for (const std::string_view kind : analysis::kConvolutionClasses)
    classes.insert(fmt::format("Conv {}", kind));
  for (const Inspection& model : results.models) {
    for (const auto& row : model.counts.classes) classes.insert(row.first);
  }
  Sheet sheet{
      "models",
      {"model", "parameters", "macs", "peak_activation_bytes", "partial", "findings", "target", "fits"}};
  sheet.header.insert(sheet.header.end(), classes.begin(), classes.end());
  const auto total_cell = [](const auto& total) {
    return total.is_partial && total.value == 0 ? Cell("unknown") : Cell(total.value);
  };
  for (const Inspection& model : results.models) {
    const analysis::Counts& counts = model.counts;
    const bool is_partial =
        counts.parameters.is_partial || counts.macs.is_partial || counts.peak_activation_bytes.is_partial;
    std::vector<Cell>& row = sheet.rows.emplace_back(std::vector<Cell>{
        model.name, total_cell(counts.parameters), total_cell(counts.macs),
        total_cell(counts.peak_activation_bytes), is_partial ? "yes" : "no", std::ssize(model.findings),
        model.target ? model.target->name : "", model.target ? support_cell(model.target->fits) : ""});
    for (const std::string& name : classes)
      row.emplace_back(counts.classes.contains(name) ? counts.classes.at(name) : 0);
  }
  sheet.header.emplace_back("error");
  for (const InspectResults::Failure& failure : results.failures) {
    std::vector<Cell>& row = sheet.rows.emplace_back(sheet.header.size());
    row.front() = failure.model;
    row.back() = failure.error.describe();
  }
  return sheet;
}

std::vector<Cell> layer_row(const Inspection& model, size_t index) {
  const ModelInfo::Node& node = model.info.nodes[index];
  const analysis::LayerCounts& counts = model.counts.layers[index];
  const auto name = [](const ModelInfo::Use& use) { return use.name; };
  const auto shape = [&](const ModelInfo::Use& use) {
    return use.value ? format_known_shape(model.info.values[*use.value]) : "";
  };
  std::vector<Cell> row = {model.name,
                           node.name,
                           node.op,
                           counts.op_class,
                           join(node.inputs, name),
                           join(node.inputs, shape),
                           join(node.outputs, name),
                           join(node.outputs, shape),
                           node.is_static ? "yes" : "no",
                           count_cell(counts.parameters.exact()),
                           count_cell(node.macs),
                           count_cell(counts.bytes.exact()),
                           count_cell(counts.output_bytes.exact()),
                           counts.accumulator_figure ? Cell(*counts.accumulator_figure) : "",
                           support_cell(node.support),
                           node.reason ? node.reason->describe() : ""};
  if (model.target && model.target->verdicts[index])
    row.insert(row.end(),
               {support_cell(model.target->verdicts[index]->answer), model.target->verdicts[index]->reason});
  return row;
}

std::vector<Cell> weight_row(const Inspection& model, const analysis::Weight& weight) {
  const ModelInfo::Value& value = model.info.values[weight.value];
  std::vector<Cell> row = {model.name,
                           model.info.nodes[weight.node].name,
                           value.name,
                           std::string(weight.role),
                           value.dtype,
                           format_known_shape(value),
                           weight.is_dequantized ? "yes" : "no"};
  if (const auto& statistics = weight.statistics)
    row.insert(row.end(), {statistics->min, statistics->max, statistics->mean, statistics->deviation});
  return row;
}

}  // namespace

std::vector<Sheet> as_sheets(const InspectResults& results) {
  Sheet layers{"layers",
               {"model", "layer", "op", "class", "inputs", "input_shapes", "outputs", "output_shapes",
                "constant", "parameters", "macs", "bytes", "output_bytes", "accumulator_figure", "engine",
                "engine_reason", "target", "target_reason"}};
  Sheet weights{
      "weights",
      {"model", "layer", "weight", "role", "dtype", "shape", "dequantized", "min", "max", "mean", "std"}};
  Sheet findings{"findings", {"model", "layer", "kind", "message"}};
  for (const Inspection& model : results.models) {
    for (size_t i = 0; i < model.info.nodes.size(); ++i) {
      if (is_layer(model.info.nodes[i])) layers.rows.push_back(layer_row(model, i));
    }
    for (const analysis::Weight& weight : model.weights) {
      if (weight.is_parameter) weights.rows.push_back(weight_row(model, weight));
    }
    for (const analysis::Finding& finding : model.findings) {
      findings.rows.push_back(
          {model.name, model.info.nodes[finding.node].name, std::string(finding.kind), finding.message});
    }
  }
  return {models_sheet(results), std::move(layers), std::move(weights), std::move(findings)};
}

}  // namespace edgewise
