// `inspect` for people and for spreadsheets, from the same columns.
#include "report/inspection.h"

#include <set>

#include "report/layout.h"

namespace edgewise {
namespace {

using analysis::Total;
using Support = ModelInfo::Support;

// "1x3x224x224", or "?".
std::string format_known_shape(const ModelInfo::Value& value) {
  return value.shape ? format_shape(*value.shape) : "?";
}

// "25.6 M"
std::string format_count(int64_t count) {
  if (count < 1000) return std::to_string(count);
  const std::string bytes = format_bytes(count);
  return bytes.substr(0, bytes.size() - 1);
}

std::string format_total(const Total& total, std::string (*format)(int64_t)) {
  return !total.is_partial  ? format(total.value)
         : total.value == 0 ? "unknown"
                            : "at least " + format(total.value);
}

// Blank for zero.
std::string format_cell(std::optional<int64_t> count, std::string (*format)(int64_t)) {
  return !count ? "?" : *count == 0 ? "" : format(*count);
}

Cell count_cell(std::optional<int64_t> count) { return count ? Cell(*count) : "unknown"; }

ColumnList model_columns(const Inspection& model) {
  const Total &parameters = model.counts.parameters, &macs = model.counts.macs,
              &peak = model.counts.peak_activation_bytes;
  const std::string fits(model.target ? name_of(model.target->fits) : "");
  return {{"model", model.name, {"model", model.name, kLeft}},
          {"parameters",
           count_cell(parameters.lower_bound()),
           {"parameters", format_total(parameters, format_count)}},
          {"macs", count_cell(macs.lower_bound()), {"MACs", format_total(macs, format_count)}},
          {"peak_activation_bytes",
           count_cell(peak.lower_bound()),
           {"activations", format_total(peak, format_bytes)}},
          {"partial", parameters.is_partial || macs.is_partial || peak.is_partial},
          {"findings", model.findings.size(), {"findings", std::to_string(model.findings.size())}},
          {"target", model.target ? model.target->name : ""},
          {"fits", fits, {model.target ? "fits" : "", fits, kLeft}}};
}

ColumnList layer_columns(const Inspection& model, const ModelInfo::Node& node,
                         const analysis::LayerCounts& counts,
                         const std::optional<analysis::Verdict>& on_target = {}) {
  const auto name = [](const ModelInfo::Use& use) { return use.name; };
  const auto shape = [&](const ModelInfo::Use& use) {
    return use.value ? format_known_shape(model.info.values[*use.value]) : "";
  };
  const std::optional<int64_t> parameters = counts.parameters.exact(), bytes = counts.bytes.exact();
  return {{"model", model.name},
          {"layer", node.name, {"layer", node.name, kLeft}},
          {"op", node.op},
          {"class", counts.op_class, {"operator", counts.op_class, kLeft}},
          {"inputs", join(node.inputs, name)},
          {"input_shapes", join(node.inputs, shape)},
          {"outputs", join(node.outputs, name)},
          {"output_shapes",
           join(node.outputs, shape),
           {"output", node.outputs.empty() ? "" : shape(node.outputs[0]), kLeft}},
          {"constant", node.is_static},
          {"parameters", count_cell(parameters), {"parameters", format_cell(parameters, format_count)}},
          {"macs", count_cell(node.macs), {"MACs", format_cell(node.macs, format_count)}},
          {"bytes", count_cell(bytes), {"bytes", format_cell(bytes, format_bytes)}},
          {"output_bytes", count_cell(counts.output_bytes.exact())},
          {"accumulator_figure", counts.accumulator_figure},
          {"engine", name_of(node.support)},
          {"engine_reason", node.reason ? node.reason->describe() : ""},
          {"target", on_target ? name_of(on_target->answer) : ""},
          {"target_reason", on_target ? on_target->reason : ""}};
}

ColumnList weight_columns(const std::string& model, const std::string& layer, const ModelInfo::Value& value,
                          const analysis::Weight& weight) {
  const auto statistic = [&](const char* key, const char* title, double number) {
    return Column{key, number, {title, std::isnan(number) ? "?" : fmt::format("{:.3g}", number)}};
  };
  return {{"model", model},
          {"layer", layer},
          {"weight", value.name, {"weight", value.name, kLeft}},
          {"role", weight.role},
          {"dtype", value.dtype, {"type", value.dtype + (weight.is_dequantized ? " scaled" : ""), kLeft}},
          {"shape", format_known_shape(value), {"shape", format_known_shape(value), kLeft}},
          {"dequantized", weight.is_dequantized},
          statistic("min", "min", weight.statistics.min),
          statistic("max", "max", weight.statistics.max),
          statistic("mean", "mean", weight.statistics.mean),
          statistic("std", "deviation", weight.statistics.deviation)};
}

void add_weights(auto& table, const Inspection& model) {
  const ModelInfo& info = model.info;
  for (const analysis::Weight& weight : model.weights)
    table.add_columns(
        weight_columns(model.name, info.nodes[weight.node].name, info.values[weight.value], weight));
}

Sheet models_sheet(const InspectResults& results) {
  std::set<std::string> classes;
  for (const std::string_view kind : analysis::kConvolutionClasses)
    classes.insert(fmt::format("Conv {}", kind));
  for (const Inspection& model : results.models) {
    for (const auto& row : model.counts.classes) classes.insert(row.first);
  }
  Sheet sheet = Sheet::for_columns("models", model_columns({}));
  sheet.header.insert(sheet.header.end(), classes.begin(), classes.end());
  sheet.header.emplace_back("error");
  for (const Inspection& model : results.models) {
    sheet.add_columns(model_columns(model));
    for (const std::string& name : classes)
      sheet.rows.back().emplace_back(model.counts.classes.contains(name) ? model.counts.classes.at(name) : 0);
  }
  for (const InspectResults::Failure& failure : results.failures) {
    std::vector<Cell>& row = sheet.rows.emplace_back(sheet.header.size());
    row.front() = failure.model;
    row.back() = failure.error.describe();
  }
  return sheet;
}

std::string ports_text(std::string_view title, const ModelInfo& info,
                       const std::vector<ModelInfo::Port>& ports) {
  std::string text;
  for (const ModelInfo::Port& port : ports) {
    const ModelInfo::Value& value = info.values[*port.value];
    const bool says_more = !port.declared.empty() &&
                           fmt::format("{}", fmt::join(port.declared, "x")) != format_known_shape(value);
    text +=
        say("{:<12} {}: {} {}{}", title, port.name, value.dtype.empty() ? "?" : value.dtype,
            format_known_shape(value), says_more ? fmt::format(", declared [{}]", join(port.declared)) : "");
  }
  return text;
}

std::string overview_text(const Inspection& model) {
  const ModelInfo& info = model.info;
  const analysis::Counts& counts = model.counts;
  std::string text = say("{}: {}, opset {}, made by {}", model.name, format_bytes(model.file_bytes),
                         info.opset, info.producer.empty() ? "an unnamed tool" : info.producer);
  text += ports_text("input", info, info.inputs) + ports_text("output", info, info.outputs);
  text += say("parameters   {} ({})", format_total(counts.parameters, format_count),
              format_total(counts.parameter_bytes, format_bytes));
  text += say("MACs         {}", format_total(counts.macs, format_count));
  text += say("activations  {} (peak)", format_total(counts.peak_activation_bytes, format_bytes));
  return text + each_after("Note", info.notes);
}

std::string classes_text(const Inspection& model) {
  std::map<std::string_view, std::pair<Total, Total>> sums;
  for (size_t i = 0; i < model.info.nodes.size(); ++i) {
    auto& [parameters, macs] = sums[model.counts.layers[i].op_class];
    parameters.add(model.counts.layers[i].parameters.exact());
    macs.add(model.info.nodes[i].is_static ? 0 : model.info.nodes[i].macs);
  }
  const auto cell = [](const Total& total) {
    return total.value == 0 ? format_cell(total.exact(), format_count) : format_total(total, format_count);
  };
  Table table{{{"operator", kLeft}, {"nodes"}, {"parameters"}, {"MACs"}}};
  for (const auto& [name, nodes] : model.counts.classes)
    table.add({name, nodes, cell(sums[name].first), cell(sums[name].second)});
  return table.text();
}

using NodeNotes = std::vector<std::pair<const ModelInfo::Node*, std::string>>;

// Nodes of one operator with the same note share a line, so that one cause takes one line.
std::string node_notes_text(std::string_view title, const NodeNotes& notes) {
  std::map<std::pair<std::string_view, std::string_view>, int64_t> counts;
  for (const auto& [node, note] : notes) ++counts[{node->op, note}];
  std::string text = notes.empty() ? "" : say("{}:", title);
  for (const auto& [node, note] : notes) {
    if (const int64_t count = std::exchange(counts[{node->op, note}], 0); count > 0)
      text += say("- {} '{}'{}: {}", node->op, shortened(node->name, 60),
                  count > 1 ? fmt::format(" and {} more", count - 1) : "", note);
  }
  return text;
}

std::string findings_text(const Inspection& model) {
  NodeNotes findings, refusals;
  for (const analysis::Finding& finding : model.findings)
    findings.emplace_back(&model.info.nodes[finding.node], finding.message);
  for (const ModelInfo::Node& node : model.info.nodes) {
    if (node.support == Support::kNo) refusals.emplace_back(&node, node.reason->describe());
  }
  return (findings.empty() ? "No findings\n" : node_notes_text("Findings", findings)) +
         node_notes_text("edgewise cannot run", refusals);
}

std::string_view fit_text(Support fits) {
  return fits == Support::kYes ? "fits" : fits == Support::kNo ? "does not fit" : "is not known to fit";
}

std::string target_check_text(const Inspection& model, const analysis::TargetCheck& target) {
  const Total& macs = model.counts.macs;
  // Rounded down, so that only all is 100%.
  const std::string share =
      macs.is_partial || macs.value == 0
          ? ""
          : fmt::format(", with {:.1f}% of the MACs", std::floor(static_cast<double>(target.taken_macs) /
                                                                 static_cast<double>(macs.value) * 1000) /
                                                          10);
  std::string text =
      say("Target {}{}: the model {} as it is. It takes {} of {}{}", target.name,
          target.summary.empty() ? "" : " (" + target.summary + ")", fit_text(target.fits), target.taken,
          counted(target.taken + target.refused + target.unknown, "node"), share);
  std::map<Support, NodeNotes> notes;
  for (size_t i = 0; i < target.verdicts.size(); ++i) {
    if (const auto& verdict = target.verdicts[i]; verdict && !verdict->reason.empty())
      notes[verdict->answer].emplace_back(&model.info.nodes[i], verdict->reason);
  }
  text += node_notes_text("Not taken", notes[Support::kNo]) +
          node_notes_text("Not known", notes[Support::kUnknown]) +
          node_notes_text("Taken, with a caveat", notes[Support::kYes]);
  for (const analysis::MemoryCheck& check : target.memory) {
    text += say("Memory, {}: {}, with {} {} of {}", check.limit.name, fit_text(check.fits),
                check.needed.is_partial ? "at least" : "an estimated", format_bytes(check.needed.value),
                format_bytes(check.limit.bytes));
  }
  return text;
}

}  // namespace

std::string as_text(const InspectResults& results) {
  std::vector<std::string> sections;
  Table comparison;
  for (const Inspection& model : results.models) {
    Table layers, weights;
    for (size_t i = 0; !results.is_brief && i < model.info.nodes.size(); ++i) {
      if (const ModelInfo::Node& node = model.info.nodes[i]; !node.is_static)
        layers.add_columns(layer_columns(model, node, model.counts.layers[i]));
    }
    if (!results.is_brief && model.counts.parameters.value > 0) add_weights(weights, model);
    sections.insert(sections.end(), {overview_text(model), classes_text(model)});
    if (!layers.rows.empty()) sections.push_back(layers.text());
    if (!weights.rows.empty()) sections.push_back(weights.text());
    sections.push_back(findings_text(model));
    if (model.target) sections.push_back(target_check_text(model, *model.target));
    comparison.add_columns(model_columns(model));
  }
  if (results.models.size() > 1) sections.push_back(comparison.text());
  if (!results.models.empty() && results.models[0].target)
    sections.back() += each_after("Note", results.models[0].target->notes);
  return fmt::format("{}", fmt::join(sections, "\n"));
}

std::vector<Sheet> as_sheets(const InspectResults& results) {
  Sheet layers = Sheet::for_columns("layers", layer_columns({}, {}, {}));
  Sheet weights = Sheet::for_columns("weights", weight_columns({}, {}, {}, {}));
  Sheet findings{"findings", {"model", "layer", "kind", "message"}};
  for (const Inspection& model : results.models) {
    for (const size_t i : model.layers)
      layers.add_columns(layer_columns(model, model.info.nodes[i], model.counts.layers[i],
                                       model.target ? model.target->verdicts[i] : std::nullopt));
    add_weights(weights, model);
    for (const analysis::Finding& finding : model.findings)
      findings.rows.push_back(
          {model.name, model.info.nodes[finding.node].name, finding.kind, finding.message});
  }
  return {models_sheet(results), std::move(layers), std::move(weights), std::move(findings)};
}

}  // namespace edgewise
