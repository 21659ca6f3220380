#include "report/sweep/variant_details.h"

#include <algorithm>

#include "base/text.h"
#include "report/sweep/wording.h"
#include "report/text_parts.h"

namespace edgewise {
namespace {

Markup bar_of(double share, const char* kind) {
  return markup(R"(<span class="bar {}"><i style="width:{:.1f}%"></i></span>)", kind,
                100 * std::clamp(share, 0.0, 1.0));
}

// ImageNet's names are lists of synonyms.
std::string_view short_class_name(const std::string& name) { return split(name, ',')[0]; }

Markup boxes_over(const saved::Sample& sample, const saved::Thumbnail& picture) {
  Markup code;
  for (const saved::Box& box : sample.boxes) {
    const auto at = [&](int axis, double pixels) {
      return std::clamp(100 * pixels / static_cast<double>(axis ? picture.height : picture.width), 0.0,
                        100.0);
    };
    const double left = at(0, box.place[0]), top = at(1, box.place[1]);
    code += markup(
        R"(<i class="box {}" style="left:{:.1f}%;top:{:.1f}%;width:{:.1f}%;height:{:.1f}%" title="{} {:.2f}"></i>)",
        box.fate == "lost"     ? "lost"
        : box.fate == "gained" ? "gained"
                               : "kept",
        left, top, at(0, box.place[0] + box.place[2]) - left, at(1, box.place[1] + box.place[3]) - top,
        box.name, box.score);
  }
  return code;
}

Markup caption_of(const saved::Sample& sample) {
  if (sample.boxes.empty()) {
    const auto answer = [&](const std::string& name) {
      return markup(R"(<bdi class="{}">{}</bdi>)",
                    sample.label.empty()   ? ""
                    : name == sample.label ? "gained"
                                           : "lost",
                    short_class_name(name));
    };
    return markup("{} \u2192 {}{}", answer(sample.before), answer(sample.after),
                  sample.effect == "changed" && !sample.label.empty()
                      ? markup("<br>is <bdi>{}</bdi>", short_class_name(sample.label))
                      : Markup());
  }
  Markup code;
  for (const char* fate : {"lost", "gained"}) {
    std::map<std::string, int> counts;
    for (const saved::Box& box : sample.boxes) {
      if (box.fate == fate) ++counts[box.name];
    }
    const auto counted_name = [](const auto& entry) {
      return entry.second == 1 ? entry.first : fmt::format("{} \u00d7{}", entry.first, entry.second);
    };
    if (!counts.empty())
      code += markup(R"(<span class="{0}">{0}: <bdi>{1}</bdi></span> )", fate, join(counts, counted_name));
  }
  return code;
}

Markup samples_part(const saved::Model& model, const saved::Row& baseline, const saved::Row& row) {
  const bool is_detector = !model.decoder.empty();
  if (row.changed_samples.value_or(0) == 0)
    return row.changed_samples && !row.is_baseline()
               ? markup("<p>{}</p>",
                        is_detector ? "No image gained or lost a box." : "No sample's answer changed.")
               : Markup();
  Markup figures;
  bool has_boxes = false;
  for (const saved::Sample& sample : row.shown_samples) {
    has_boxes = has_boxes || !sample.boxes.empty();
    const auto found = model.thumbnails.find(sample.index);
    const Markup picture =
        found == model.thumbnails.end()
            ? Markup()
            : markup(R"(<div class="picture"><img alt="" src="data:image/jpeg;base64,{}">{}</div>)",
                     found->second.jpeg, boxes_over(sample, found->second));
    figures += markup(R"(<figure>{}<figcaption>{}<small title="{}">{}</small></figcaption></figure>)",
                      picture, caption_of(sample), sample.name, shortened(sample.name, 24));
  }
  return markup(R"(<h5>{} that changed from {}'s: {} of {}</h5><div class="samples{}">{}</div>)",
                is_detector ? "Images with boxes" : "Answers", baseline.recipe, *row.changed_samples,
                row.samples.value_or(0), has_boxes ? " wide" : "", figures);
}

Markup classes_part(const saved::Model& model, const saved::Row& baseline, const saved::Row& row) {
  constexpr size_t kMostClasses = 8;
  struct Loss {
    const saved::Class *before, *after;
    double drop() const { return before->score - after->score; }
  };
  std::vector<Loss> losses;
  for (const auto& [id, after] : row.classes) {
    if (const auto before = baseline.classes.find(id);
        before != baseline.classes.end() && before->second.score > after.score)
      losses.push_back({&before->second, &after});
  }
  if (losses.empty()) return {};
  std::ranges::stable_sort(losses, std::greater(),
                           [](const Loss& loss) { return std::pair(loss.drop(), loss.after->support); });
  losses.resize(std::min(losses.size(), kMostClasses));
  Markup rows;
  for (const Loss& loss : losses) {
    rows += markup(R"(<tr><td class="text name">{}<td>{}<td>{}<td>{}<td data-value="{}">{:+.2f}{})",
                   short_class_name(loss.after->name), loss.after->support, percent(loss.before->score),
                   percent(loss.after->score), -loss.drop(), -100 * loss.drop(),
                   bar_of(loss.drop() / losses[0].drop(), "error"));
  }
  return markup(
      R"(<h5>The classes that lost most {}</h5><div class="scroll"><table class="sortable classes"><thead><tr><th class="text">class<th>count<th>{}<th>{}<th>change<tbody>{}</table></div>)",
      model.figure == "ap" ? "AP" : "recall", baseline.recipe, row.recipe, rows);
}

Markup layers_part(const saved::Row& row) {
  constexpr double kCleanDb = 60;  // an error's bar is empty from here up
  if (row.layers.empty()) return {};
  double slowest = 1e-12;
  for (const saved::Layer& layer : row.layers) slowest = std::max(slowest, layer.ms.value_or(0));
  const bool has_errors =
      std::ranges::any_of(row.layers, [](const saved::Layer& layer) { return layer.sqnr_db.has_value(); });
  Markup rows;
  for (const saved::Layer& layer : row.layers) {
    rows += markup(R"(<tr><td>{}<td class="text name" title="{}">{}<td class="text optional">{})",
                   &layer - row.layers.data() + 1, layer.name, shortened(layer.name, 40), layer.op);
    rows += layer.ms ? markup(R"(<td data-value="{0}">{0:.1f}{1})", 1000 * *layer.ms,
                              bar_of(*layer.ms / slowest, "time"))
                     : markup("<td>");
    if (!has_errors) continue;
    rows += layer.sqnr_db
                ? markup(R"(<td data-value="{0}">{3}{1}{2})", *layer.sqnr_db, saved::decibels(*layer.sqnr_db),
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

Markup details_of(const saved::Model& model, const saved::Group& group, const saved::Row& row) {
  const Markup parts = markup("{}{}{}", samples_part(model, group.rows[0], row),
                              classes_part(model, group.rows[0], row), layers_part(row));
  if (parts.code.empty()) return {};
  return markup(R"(<details{}><summary>{}</summary>{}<p class="note path">{}{}{}</p></details>)",
                row.is_recommended ? " open" : "", group.label_of(row), parts, row.artifact,
                row.artifact_sha256.empty() ? "" : " has the SHA-256 ", row.artifact_sha256);
}

}  // namespace edgewise
