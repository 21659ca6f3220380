#include <algorithm>

#include "base/text.h"
#include "report/inspection.h"
#include "report/layout.h"

namespace edgewise {
namespace {

using analysis::Total;
using Support = ModelInfo::Support;

Table::Column text_column(std::string title) { return {std::move(title), Table::Align::kLeft}; }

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
  for (const std::string& note : info.notes) text += say("Note: {}", note);
  return text;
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
  Table table({text_column("operator"), {"nodes"}, {"parameters"}, {"MACs"}});
  for (const auto& [name, nodes] : model.counts.classes)
    table.add({name, std::to_string(nodes), cell(sums[name].first), cell(sums[name].second)});
  return table.text();
}

std::string layers_text(const Inspection& model) {
  Table table({text_column("layer"),
               text_column("operator"),
               text_column("output"),
               {"parameters"},
               {"MACs"},
               {"bytes"}});
  for (size_t i = 0; i < model.info.nodes.size(); ++i) {
    const ModelInfo::Node& node = model.info.nodes[i];
    if (node.is_static) continue;
    const analysis::LayerCounts& counts = model.counts.layers[i];
    const bool has_output = !node.outputs.empty() && node.outputs[0].value;
    table.add({node.name, counts.op_class,
               has_output ? format_known_shape(model.info.values[*node.outputs[0].value]) : "",
               format_cell(counts.parameters.exact(), format_count), format_cell(node.macs, format_count),
               format_cell(counts.bytes.exact(), format_bytes)});
  }
  return table.text();
}

std::string weights_text(const Inspection& model) {
  Table table({text_column("weight"),
               text_column("type"),
               text_column("shape"),
               {"min"},
               {"max"},
               {"mean"},
               {"deviation"}});
  for (const analysis::Weight& weight : model.weights) {
    if (!weight.is_parameter) continue;
    const ModelInfo::Value& value = model.info.values[weight.value];
    const auto cell = [&](double analysis::Statistics::*statistic) {
      return weight.statistics ? fmt::format("{:.3g}", *weight.statistics.*statistic) : "?";
    };
    table.add({value.name, value.dtype + (weight.is_dequantized ? " scaled" : ""), format_known_shape(value),
               cell(&analysis::Statistics::min), cell(&analysis::Statistics::max),
               cell(&analysis::Statistics::mean), cell(&analysis::Statistics::deviation)});
  }
  return table.text();
}

// Lists nodes under what is said of them, so that one cause takes one line.
class NodeNotes {
 public:
  void add(const ModelInfo::Node& node, const std::string& note) {
    const auto [entry, is_new] = groups_.try_emplace({node.op, note}, Group{node.name});
    if (is_new) order_.emplace_back(entry);
    ++entry->second.nodes;
  }

  std::string text(std::string_view title) const {
    std::string text = order_.empty() ? "" : say("{}:", title);
    for (const auto& entry : order_) {
      const Group& group = entry->second;
      text += say("- {} '{}'{}: {}", entry->first.first, shortened(group.first, 60),
                  group.nodes > 1 ? fmt::format(" and {} more", group.nodes - 1) : "", entry->first.second);
    }
    return text;
  }

 private:
  struct Group {
    std::string first;
    int64_t nodes = 0;
  };
  using Groups = std::map<std::pair<std::string, std::string>, Group>;

  Groups groups_;
  std::vector<Groups::const_iterator> order_;
};

std::string findings_text(const Inspection& model) {
  NodeNotes findings, refusals;
  for (const analysis::Finding& finding : model.findings)
    findings.add(model.info.nodes[finding.node], finding.message);
  for (const ModelInfo::Node& node : model.info.nodes) {
    if (node.support == Support::kNo) refusals.add(node, node.reason->describe());
  }
  return (model.findings.empty() ? "No findings\n" : findings.text("Findings")) +
         refusals.text("edgewise cannot run");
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
      notes[verdict->answer].add(model.info.nodes[i], verdict->reason);
  }
  text += notes[Support::kNo].text("Not taken") + notes[Support::kUnknown].text("Not known") +
          notes[Support::kYes].text("Taken, with a caveat");
  for (const analysis::MemoryCheck& check : target.memory) {
    text += say("Memory, {}: {}, with {} {} of {}", check.limit.name, fit_text(check.fits),
                check.needed.is_partial ? "at least" : "an estimated", format_bytes(check.needed.value),
                format_bytes(check.limit.bytes));
  }
  return text;
}

std::string comparison_text(const std::vector<Inspection>& models) {
  const std::optional<analysis::TargetCheck>& target = models[0].target;
  Table table({text_column("model"),
               {"parameters"},
               {"MACs"},
               {"activations"},
               {"findings"},
               text_column(target ? "fits" : "")});
  for (const Inspection& model : models) {
    table.add({model.name, format_total(model.counts.parameters, format_count),
               format_total(model.counts.macs, format_count),
               format_total(model.counts.peak_activation_bytes, format_bytes),
               std::to_string(model.findings.size()),
               target ? std::string(name_of(model.target->fits)) : ""});
  }
  return table.text();
}

}  // namespace

std::string as_text(const InspectResults& results) {
  std::vector<std::string> sections;
  for (const Inspection& model : results.models) {
    sections.insert(sections.end(), {overview_text(model), classes_text(model)});
    if (!results.is_brief) sections.push_back(layers_text(model));
    if (!results.is_brief && model.counts.parameters.value > 0) sections.push_back(weights_text(model));
    sections.push_back(findings_text(model));
    if (model.target) sections.push_back(target_check_text(model, *model.target));
  }
  if (results.models.size() > 1) sections.push_back(comparison_text(results.models));
  if (!results.models.empty() && results.models[0].target) {
    for (const std::string& note : results.models[0].target->notes) sections.back() += say("Note: {}", note);
  }
  return fmt::format("{}", fmt::join(sections, "\n"));
}

}  // namespace edgewise
