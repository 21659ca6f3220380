// One file that needs no network. It reads the same without its script, which only sorts the tables.
#include "report/sweep/page.h"

#include "report/sweep/columns.h"
#include "report/sweep/reports.h"
#include "report/sweep/summary.h"

namespace edgewise {
namespace {

constexpr const char* kPageStyle =
#include <page.css.inc>
    ;
constexpr const char* kPageScript =
#include <page.js.inc>
    ;

Markup notes_list(const Strings& sentences) {
  Markup items;
  for (const std::string& sentence : sentences)
    items += sentence.starts_with("  ") ? markup("<code>{}</code>", sentence.substr(2))
                                        : markup("<li>{} ", sentence);
  return sentences.empty() ? Markup() : markup(R"(<ul class="notes">{}</ul>)", items);
}

Markup key_numbers(const VariantResult& row, const VariantResult& baseline) {
  Markup code;
  const auto add = [&](const std::string& title, const std::string& value, const std::string& beside) {
    code += markup("<div><dt>{}<dd>{}<small>{}</small></div>", title, value, &row == &baseline ? "" : beside);
  };
  // `text` gives nothing for a row that lacks the measurement.
  const auto add_cost = [&](const std::string& title, std::string (*text)(const VariantResult&)) {
    if (!text(row).empty())
      add(title, text(row), text(baseline).empty() ? "" : baseline.recipe + ": " + text(baseline));
  };
  if (const Metric* metric = row.primary(); row.score()) {
    add(metric->name, metric->format(metric->value),
        row.change() ? metric->format_change(*row.change()) : "");
  } else if (row.sqnr_db()) {
    add("SQNR", fmt::format("{:.1f} dB", *row.sqnr_db()), "");
  }
  add_cost("latency", [](const VariantResult& r) {
    return r.speed ? format_significant(r.speed->latency.median) + " ms" : "";
  });
  add_cost("size",
           [](const VariantResult& r) { return r.compiled ? format_bytes(*r.artifact_bytes()) : ""; });
  add_cost("memory",
           [](const VariantResult& r) { return r.speed ? format_bytes(r.speed->peak_rss_bytes) : ""; });
  return markup(R"(<dl class="numbers">{}</dl>)", code);
}

Markup advice_card(const DeviceResults& group) {
  const ModelResults& model = group.model;
  const Advice advice = advice_on(group);
  const Markup heading =
      markup(R"(<p class="target"><bdi>{}</bdi> on <bdi>{}</bdi></p>)", model.name, group.device());
  Markup warnings;
  for (const std::string& warning : advice.warnings) warnings += markup("<p>{}.</p>", warning);
  if (!advice.row)
    return markup(R"(<section class="advice none">{}<h2>Nothing to ship</h2>{}<p>{}.</p>{}</section>)",
                  heading, notes_list(model.baseline_notes), advice.reason, warnings);
  return markup(
      R"(<section class="advice{}">{}<h2>{} {}</h2><p>{}.</p>{}{}{}<p class="path"><code>{}</code></p></section>)",
      advice.is_confirmed() ? "" : " unconfirmed", heading, advice.headline(), group.label_of(*advice.row),
      advice.reason, warnings, notes_list(model.baseline_notes), key_numbers(*advice.row, group.rows[0]),
      advice.row->artifact.string());
}

// `group` is null unless the table has a row for each of its variants.
Markup html_table(const Table& table, const DeviceResults* group) {
  if (table.rows.empty()) return {};
  const auto kind_of = [&](size_t column) { return table.headings[column].align == kLeft ? "text" : ""; };
  Markup head, body;
  for (size_t column = 0; column < table.headings.size(); ++column)
    head += markup(R"(<th class="{}">{})", kind_of(column), table.headings[column].title);
  for (size_t i = 0; i < table.rows.size(); ++i) {
    const VariantResult* row = group ? &group->rows[i] : nullptr;
    body += markup(R"(<tr class="{}">)", !row                                            ? ""
                                         : row == group->recommended                     ? "best"
                                         : !row->is_ok() || row->budgets.within == false ? "over"
                                                                                         : "");
    for (size_t column = 0; column < table.headings.size(); ++column) {
      const Cell& cell = table.rows[i][column];
      body += markup(R"(<td class="{}"{}>{})", kind_of(column),
                     cell.number ? markup(R"( data-value="{}")", *cell.number) : Markup(), cell.text);
    }
  }
  return markup(R"(<div class="scroll"><table class="sortable {}"><thead><tr>{}<tbody>{}</table></div>)",
                group ? "variants" : "", head, body);
}

Markup group_section(const DeviceResults& group) {
  const ModelResults& model = group.model;
  Markup setups, details;
  for (const std::string& heading : headings_of(group))
    setups += markup(R"(<p class="note">{}</p>)", heading);
  const VariantResult* best = group.recommended;
  if (best) details += details_of(group, *best);
  for (const VariantResult& row : group.rows) details += &row == best ? Markup() : details_of(group, row);
  Strings notes = model.method_notes;
  append(notes, notes_of(group));
  return markup("<section{}><h3><bdi>{}</bdi> on <bdi>{}</bdi></h3>{}{}{}{}{}{}{}</section>\n",
                best && best->budgets.is_unconfirmed ? markup(R"( class="unconfirmed")") : Markup(),
                model.name, group.device(), setups, chart_of(group), html_table(variant_table(group), &group),
                html_table(loss_split_table(group), nullptr), notes_list(notes),
                details.code.empty() ? Markup() : markup("<h4>Inside each variant</h4>"), details);
}

Markup provenance_section(const SweepResults& sweep, const ModelResults& model) {
  Markup info;
  for (const auto& [title, value] : provenance_of(sweep, model)) info += markup("<dt>{}<dd>{}", title, value);
  return markup(R"(<section><h3>How <bdi>{}</bdi> was measured</h3><dl class="facts">{}</dl></section>)",
                model.name, info);
}

}  // namespace

std::string html_report(const SweepResults& sweep) {
  Markup cards, sections;
  for (const ModelResults& model : sweep.models) {
    for (const DeviceResults& group : model.by_device()) {
      cards += advice_card(group);
      sections += group_section(group);
    }
    sections += provenance_section(sweep, model);
  }
  return markup(R"({}{}</title>
<link rel="icon" href="data:,">
<style>{}</style>
<main>
<h1>edgewise report</h1>{}
{}
{}{}
</main>
<script>{}</script>
</html>
)",
                Markup{std::string(kPageStart)},
                join(sweep.models, [](const ModelResults& model) { return model.name; }), Markup{kPageStyle},
                sweep.is_complete ? Markup() : markup(R"(<p class="lost">The sweep has not finished.</p>)"),
                cards, sections, notes_list(sweep.notes), Markup{kPageScript})
      .code;
}

}  // namespace edgewise
