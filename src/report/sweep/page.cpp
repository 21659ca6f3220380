// One file that needs no network. It reads the same without its script, which only sorts the tables.
#include "base/text.h"
#include "report/sweep/chart.h"
#include "report/sweep/reports.h"
#include "report/sweep/variant_details.h"
#include "report/sweep/wording.h"
#include "report/text_parts.h"

namespace edgewise {
namespace {

constexpr const char* kPageStyle =
#include <page.css.inc>
    ;
constexpr const char* kPageScript =
#include <page.js.inc>
    ;

Markup remarks_list(const Sentences& sentences) {
  Markup items;
  for (const std::string& sentence : sentences)
    items += sentence.starts_with("  ") ? markup("<code>{}</code>", sentence.substr(2))
                                        : markup("<li>{} ", sentence);
  return sentences.empty() ? Markup() : markup(R"(<ul class="remarks">{}</ul>)", items);
}

Markup headline_figures(const saved::Model& model, const saved::Row& row, const saved::Row& baseline) {
  Markup code;
  const auto add = [&](const std::string& title, const std::string& value, const std::string& beside) {
    code += markup("<div><dt>{}<dd>{}<small>{}</small></div>", title, value, &row == &baseline ? "" : beside);
  };
  const auto against = [&](const std::optional<int64_t>& bytes) {
    return bytes ? baseline.recipe + ": " + format_bytes(*bytes) : "";
  };
  if (row.score)
    add(title_of(model.figure), percent(row.score->value), row.change ? points(*row.change) : "");
  if (!row.score && row.sqnr_db) add("SQNR", fmt::format("{:.1f} dB", *row.sqnr_db), "");
  if (row.latency)
    add("latency", format_figure(row.latency->median) + " ms",
        baseline.latency ? baseline.recipe + ": " + format_figure(baseline.latency->median) + " ms" : "");
  if (row.artifact_bytes) add("size", format_bytes(*row.artifact_bytes), against(baseline.artifact_bytes));
  if (row.memory_bytes) add("memory", format_bytes(*row.memory_bytes), against(baseline.memory_bytes));
  return markup(R"(<dl class="figures">{}</dl>)", code);
}

Markup advice_card(const saved::Model& model, const saved::Group& group) {
  const saved::Advice advice = advice_on(model, group);
  const Markup subject =
      markup(R"(<p class="subject"><bdi>{}</bdi> on <bdi>{}</bdi></p>)", model.name, group.device);
  if (!advice.row)
    return markup(R"(<section class="advice none">{}<h2>Nothing to ship</h2>{}<p>{}.</p></section>)", subject,
                  remarks_list(model.findings), advice.reason);
  Markup doubts;
  for (const std::string& doubt : advice.doubts) doubts += markup("<p>{}.</p>", doubt);
  return markup(
      R"(<section class="advice{}">{}<h2>{} {}</h2><p>{}.</p>{}{}{}<p class="path"><code>{}</code></p></section>)",
      advice.is_confirmed() ? "" : " unconfirmed", subject, advice.verdict(), group.label_of(*advice.row),
      advice.reason, doubts, remarks_list(model.findings),
      headline_figures(model, *advice.row, group.rows[0]), advice.row->artifact);
}

// `group` has the grid's rows, where they are all there.
Markup grid_table(const saved::Grid& grid, const saved::Group* group) {
  if (grid.rows.empty()) return {};
  const auto kind_of = [&](size_t column) { return grid.columns[column].align == kLeft ? "text" : ""; };
  Markup head, body;
  for (size_t column = 0; column < grid.columns.size(); ++column)
    head += markup(R"(<th class="{}">{})", kind_of(column), grid.columns[column].title);
  for (size_t i = 0; i < grid.rows.size(); ++i) {
    const saved::Row* row = group ? &group->rows[i] : nullptr;
    body += markup(R"(<tr class="{}">)", !row                                                 ? ""
                                         : row->is_recommended                                ? "best"
                                         : row->status != "ok" || row->within_budget == false ? "over"
                                                                                              : "");
    for (size_t column = 0; column < grid.columns.size(); ++column) {
      const saved::Grid::Cell& cell = grid.rows[i][column];
      body += markup(R"(<td class="{}"{}>{})", kind_of(column),
                     cell.number ? markup(R"( data-value="{}")", *cell.number) : Markup(), cell.text);
    }
  }
  return markup(R"(<div class="scroll"><table class="sortable {}"><thead><tr>{}<tbody>{}</table></div>)",
                group ? "variants" : "", head, body);
}

Markup group_section(const saved::Model& model, const saved::Group& group) {
  Markup setups, details;
  for (const std::string& heading : headings_of(model, group))
    setups += markup(R"(<p class="note">{}</p>)", heading);
  const saved::Row* best = group.recommended();
  if (best) details += details_of(model, group, *best);
  for (const saved::Row& row : group.rows)
    details += row.is_recommended ? Markup() : details_of(model, group, row);
  Sentences remarks = model.remarks;
  append(remarks, remarks_of(group));
  return markup("<section{}><h3><bdi>{}</bdi> on <bdi>{}</bdi></h3>{}{}{}{}{}{}{}</section>\n",
                best && best->is_unconfirmed ? markup(R"( class="unconfirmed")") : Markup(), model.name,
                group.device, setups, chart_of(model, group), grid_table(variant_grid(model, group), &group),
                grid_table(split_grid(group), nullptr), remarks_list(remarks),
                details.code.empty() ? Markup() : markup("<h4>Inside each variant</h4>"), details);
}

Markup provenance_section(const saved::Sweep& sweep, const saved::Model& model) {
  Markup facts;
  for (const auto& [title, value] : provenance_of(sweep, model))
    facts += markup("<dt>{}<dd>{}", title, value);
  return markup(R"(<section><h3>How <bdi>{}</bdi> was measured</h3><dl class="facts">{}</dl></section>)",
                model.name, facts);
}

}  // namespace

std::string html_report(const saved::Sweep& sweep) {
  Markup cards, sections;
  for (const saved::Model& model : sweep.models) {
    for (const saved::Group& group : model.groups) {
      cards += advice_card(model, group);
      sections += group_section(model, group);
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
                join(sweep.models, [](const saved::Model& model) { return model.name; }), Markup{kPageStyle},
                sweep.is_complete ? Markup() : markup(R"(<p class="lost">The sweep has not finished.</p>)"),
                cards, sections, remarks_list(sweep.notes), Markup{kPageScript})
      .code;
}

}  // namespace edgewise
