#include "report/layout.h"
#include "report/sweep/page.h"
#include "report/sweep/summary.h"
#include "workflow/results/notes.h"

namespace edgewise {
namespace {

Markup bar_of(double share, const char* kind) {
  return markup(R"(<span class="bar {}"><i style="width:{:.1f}%"></i></span>)", kind,
                100 * std::clamp(share, 0.0, 1.0));
}

// ImageNet's names are lists of synonyms.
std::string_view short_class_name(const std::string& name) { return split(name, ',')[0]; }

Markup regions_over(const ChangedSample& sample, const Thumbnail& image) {
  const auto percent = [](double pixels, int64_t size) {
    return std::clamp(100 * pixels / static_cast<double>(size), 0.0, 100.0);
  };
  Markup code;
  for (const ChangedSample::Region& region : sample.regions) {
    const std::vector<double>& box = region.box;
    const double left = percent(box[0], image.width), top = percent(box[1], image.height);
    code += markup(
        R"(<i class="box {}" style="left:{:.1f}%;top:{:.1f}%;width:{:.1f}%;height:{:.1f}%" title="{} {:.2f}"></i>)",
        region.status == "lost" || region.status == "gained" ? region.status : "kept", left, top,
        percent(box[0] + box[2], image.width) - left, percent(box[1] + box[3], image.height) - top,
        region.name, region.score);
  }
  return code;
}

Markup caption_of(const ChangedSample& sample) {
  if (sample.regions.empty()) {
    const auto prediction = [&](const std::string& name) {
      return markup(R"(<bdi class="{}">{}</bdi>)",
                    sample.label.empty()   ? ""
                    : name == sample.label ? "gained"
                                           : "lost",
                    short_class_name(name));
    };
    return markup("{} \u2192 {}{}", prediction(sample.before), prediction(sample.after),
                  sample.effect == "changed" && !sample.label.empty()
                      ? markup("<br>is <bdi>{}</bdi>", short_class_name(sample.label))
                      : Markup());
  }
  Markup code;
  for (const char* status : {"lost", "gained"}) {
    std::map<std::string, int> counts;
    for (const ChangedSample::Region& region : sample.regions) {
      if (region.status == status) ++counts[region.name];
    }
    const auto counted_name = [](const auto& entry) {
      return entry.second == 1 ? entry.first : fmt::format("{} \u00d7{}", entry.first, entry.second);
    };
    if (!counts.empty())
      code += markup(R"(<span class="{0}">{0}: <bdi>{1}</bdi></span> )", status, join(counts, counted_name));
  }
  return code;
}

Markup samples_part(const ModelResults& model, const VariantResult& baseline, const VariantResult& row) {
  if (!row.changed || !row.evaluation) return {};
  if (row.changed->count == 0)
    return row.is_baseline() ? Markup() : markup("<p>No sample's prediction changed.</p>");
  Markup samples;
  bool has_regions = false;
  for (const ChangedSample& sample : row.changed->shown) {
    has_regions = has_regions || !sample.regions.empty();
    const auto found = std::ranges::find(model.thumbnails, sample.index, &Thumbnail::index);
    const Markup image =
        found == model.thumbnails.end()
            ? Markup()
            : markup(R"(<div class="thumbnail"><img alt="" src="data:image/jpeg;base64,{}">{}</div>)",
                     found->jpeg, regions_over(sample, *found));
    samples += markup(R"(<figure>{}<figcaption>{}<small title="{}">{}</small></figcaption></figure>)", image,
                      caption_of(sample), sample.name, shortened(sample.name, 24));
  }
  return markup(R"(<h5>Predictions that changed from {}'s: {} of {}</h5><div class="samples{}">{}</div>)",
                baseline.recipe, row.changed->count, row.evaluation->samples, has_regions ? " wide" : "",
                samples);
}

Markup classes_part(const VariantResult& baseline, const VariantResult& row) {
  constexpr size_t kMaxClasses = 8;
  struct Loss {
    ClassScore after;
    double before, drop;
  };
  const MetricDefinition* metric = class_metric_of(row);
  const std::map<int64_t, ClassScore> baseline_scores = class_scores_of(baseline);
  std::vector<Loss> losses;
  for (const auto& [id, after] : class_scores_of(row)) {
    const double before = baseline_scores.contains(id) ? baseline_scores.at(id).value : NAN;
    if (const double drop = metric->gain(before - after.value); drop > 0)
      losses.push_back({after, before, drop});
  }
  if (losses.empty()) return {};
  std::ranges::stable_sort(losses, std::greater(),
                           [](const Loss& loss) { return std::pair(loss.drop, loss.after.support); });
  losses.resize(std::min(losses.size(), kMaxClasses));
  Markup rows;
  for (const Loss& loss : losses) {
    const double change = loss.after.value - loss.before;
    rows += markup(R"(<tr><td class="text name">{}<td>{}<td>{}<td>{}<td data-value="{}">{:+.2f}{})",
                   short_class_name(loss.after.name), loss.after.support, metric->format(loss.before),
                   metric->format(loss.after.value), change, metric->display_scale() * change,
                   bar_of(loss.drop / losses[0].drop, "error"));
  }
  return markup(
      R"(<h5>The classes that lost most {}</h5><div class="scroll"><table class="sortable classes"><thead><tr><th class="text">class<th>count<th>{}<th>{}<th>change<tbody>{}</table></div>)",
      metric->name, baseline.recipe, row.recipe, rows);
}

Markup layers_part(const VariantResult& row) {
  constexpr double kCleanDb = 60;  // an error's bar is empty from here up
  const std::vector<LayerSummary> layers = layers_of(row);
  if (layers.empty()) return {};
  double slowest = 1e-12;
  for (const LayerSummary& layer : layers) slowest = std::max(slowest, layer.ms.value_or(0));
  const bool has_errors =
      std::ranges::any_of(layers, [](const LayerSummary& layer) { return layer.sqnr_db.has_value(); });
  Markup rows;
  for (const LayerSummary& layer : layers) {
    rows += markup(R"(<tr><td>{}<td class="text name" title="{}">{}<td class="text optional">{})",
                   &layer - layers.data() + 1, layer.name, shortened(layer.name, 40), layer.op);
    rows += layer.ms ? markup(R"(<td data-value="{0}">{0:.1f}{1})", 1000 * *layer.ms,
                              bar_of(*layer.ms / slowest, "time"))
                     : markup("<td>");
    if (!has_errors) continue;
    rows += layer.sqnr_db
                ? markup(R"(<td data-value="{0}">{3}{1}{2})", *layer.sqnr_db, format_sqnr(*layer.sqnr_db),
                         bar_of(1 - *layer.sqnr_db / kCleanDb, "error"),
                         layer.is_jump ? markup(R"(<b class="lost">first jump</b> )") : Markup())
                : markup("<td>");
  }
  return markup(
      R"(<h5>Time{} by layer</h5><div class="scroll tall"><table class="sortable layers"><thead><tr><th>#<th class="text">layer<th class="text optional">operator<th>&micro;s{}<tbody>{}</table></div>{})",
      has_errors ? " and quantization error" : "", has_errors ? markup("<th>SQNR dB") : Markup(), rows,
      has_errors ? markup("<p class=\"note\">The SQNR is of all the error up to that layer, on two inputs. A "
                          "longer bar is more error.</p>")
                 : Markup());
}

}  // namespace

Markup details_of(const DeviceResults& group, const VariantResult& row) {
  const Markup parts = markup("{}{}{}", samples_part(group.model, group.rows[0], row),
                              classes_part(group.rows[0], row), layers_part(row));
  if (parts.code.empty()) return {};
  const std::string sha256 = row.compiled ? row.compiled->artifact.sha256 : "";
  return markup(R"(<details{}><summary>{}</summary>{}<p class="note path">{}{}{}</p></details>)",
                &row == group.recommended ? " open" : "", group.label_of(row), parts, row.artifact.string(),
                sha256.empty() ? "" : " has the SHA-256 ", sha256);
}

}  // namespace edgewise
