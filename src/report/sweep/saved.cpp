#include "report/sweep/saved.h"

#include <algorithm>
#include <set>

#include "base/text.h"
#include "host/text_file.h"
#include "report/json_document.h"

namespace edgewise::saved {
namespace {

// A place in the document. One that is missing or null reads as empty, and one of the wrong type leaves the
// first such complaint in `fault`.
class Field {
 public:
  Field(const Json* value, std::string path, std::optional<Error>& fault)
      : value_(value && !value->is_null() ? value : nullptr), path_(std::move(path)), fault_(&fault) {}

  explicit operator bool() const { return value_ != nullptr; }

  Field operator[](const std::string& key) const {
    const bool has_it = is(&Json::is_object, "an object") && value_->contains(key);
    return {has_it ? &value_->at(key) : nullptr, path_.empty() ? key : path_ + "." + key, *fault_};
  }
  std::vector<Field> items() const {
    std::vector<Field> all;
    for (size_t i = 0; is(&Json::is_array, "a list") && i < value_->size(); ++i)
      all.emplace_back(&(*value_)[i], fmt::format("{}[{}]", path_, i), *fault_);
    return all;
  }
  std::vector<std::pair<std::string, Field>> members() const {
    std::vector<std::pair<std::string, Field>> all;
    if (!is(&Json::is_object, "an object")) return all;
    for (const auto& member : value_->items())
      all.emplace_back(member.key(), Field(&member.value(), path_ + "." + member.key(), *fault_));
    return all;
  }

  std::string text() const { return is(&Json::is_string, "text") ? value_->get<std::string>() : ""; }
  std::string required_text() const {
    if (text().empty()) complain("text");
    return text();
  }
  Sentences texts() const {
    Sentences all;
    for (const Field& item : items()) all.push_back(item.text());
    return all;
  }
  std::optional<bool> flag() const {
    return is(&Json::is_boolean, "true or false") ? std::optional(value_->get<bool>()) : std::nullopt;
  }
  std::optional<double> number(double least = -kLargest) const {
    if (!is(&Json::is_number, "a number")) return std::nullopt;
    if (const auto number = value_->get<double>(); number >= least && number <= kLargest) return number;
    complain("in range");
    return std::nullopt;
  }
  std::optional<int64_t> count() const {
    return number(0) ? std::optional(static_cast<int64_t>(*number())) : std::nullopt;
  }
  std::string json() const { return value_ ? value_->dump() : "null"; }
  // An object's keys go in order, so that it does not depend on how the file was written.
  std::string one_line() const {
    if (!value_ || !value_->is_object()) return !value_ ? "" : value_->is_string() ? text() : value_->dump();
    std::set<std::string> parts;
    for (const auto& member : members()) parts.insert(member.first + " " + member.second.one_line());
    return join(parts);
  }

  void complain(std::string_view expected) const {
    if (!*fault_)
      *fault_ = invalid("{} is not {}", path_, expected).hint("give the results.json of a sweep, unchanged");
  }

 private:
  static constexpr double kLargest = 1e18;

  bool is(bool (Json::*has_type)() const noexcept, std::string_view expected) const {
    if (value_ && !(value_->*has_type)()) complain(expected);
    return value_ && (value_->*has_type)();
  }

  const Json* value_;
  std::string path_;
  std::optional<Error>* fault_;
};

std::optional<Estimate> estimate_at(const Field& field, std::optional<double> value) {
  const std::optional<double> low = field["low"].number(), high = field["high"].number();
  return value && low && high ? std::optional(Estimate{*value, *low, *high}) : std::nullopt;
}

std::optional<Estimate> change_at(const Field& field) { return estimate_at(field, field["value"].number()); }

// One without an upper bound has null there.
std::optional<Estimate> speedup_at(const Field& field) {
  const double value = field["value"].number(0).value_or(0);
  if (value == 0) return std::nullopt;
  return Estimate{value, field["low"].number(0).value_or(0), field["high"].number(0).value_or(INFINITY)};
}

std::vector<Layer> read_layers(const Field& row) {
  std::vector<Layer> layers;
  std::map<std::string, size_t> places;
  const auto layer_for = [&](const Field& step) -> Layer& {
    const auto [place, is_new] = places.emplace(step["name"].text(), layers.size());
    if (is_new) layers.push_back({place->first});
    Layer& layer = layers[place->second];
    // A conversion is named after the layer that it serves.
    if (is_new || step["macs"].count() > 0) layer.op = step["op"].text();
    return layer;
  };
  for (const Field& step : row["profile"]["layers"].items()) {
    Layer& layer = layer_for(step);
    layer.ms = layer.ms.value_or(0) + step["ms"].number(0).value_or(0);
  }
  for (const Field& step : row["layer_errors"].items()) {
    Layer& layer = layer_for(step);
    layer.sqnr_db = step["sqnr_db"].number();
    layer.is_jump = layer.is_jump || step["first_jump"].flag() == true;
  }
  return layers;
}

Sample read_sample(const Field& field) {
  Sample sample{field["index"].count().value_or(0),
                field["name"].text(),
                field["effect"].text(),
                field["label"].text(),
                field["before"].text(),
                field["after"].text()};
  for (const Field& box : field["boxes"].items()) {
    sample.boxes.push_back({box["fate"].text(), box["name"].text(), box["score"].number().value_or(0)});
    const std::vector<Field> place = box["box"].items();
    // A broken detector's boxes may lie anywhere.
    for (size_t i = 0; i < std::min<size_t>(place.size(), 4); ++i)
      sample.boxes.back().place[i] = std::atof(place[i].one_line().c_str());
  }
  return sample;
}

void read_scores(const Field& field, const std::string& figure, Row& row) {
  row.samples = field["samples"].count();
  for (const auto& [key, value] : field["metrics"].members())
    row.metrics.emplace_back(key, value.number().value_or(NAN));
  row.figure = {figure, row.metric(figure).value_or(NAN)};
  for (const char mark : field["pairing"]["hits"].text())
    row.figure.outcomes.push_back(mark == '1'   ? Metric::Outcome::kHit
                                  : mark == '0' ? Metric::Outcome::kMiss
                                                : Metric::Outcome::kSkipped);
  for (const Field& value : field["pairing"]["left_out"].items())
    row.figure.left_out.push_back(value.number().value_or(NAN));
  row.scores_hash = field["scores_hash"].text();
  row.score = estimate_at(field["intervals"][figure], row.metric(figure));
  row.change = change_at(field["change"][figure]);
  row.from_quantization = change_at(field["loss_split"]["quantization"]);
  row.from_device = change_at(field["loss_split"]["device"]);
  for (const Field& output : field["validation"]["outputs"].items()) {
    for (const std::optional<double> db :
         {output["sqnr_db"].number(), output["channels"]["sqnr_db"].number()}) {
      if (db) row.sqnr_db = std::min(*db, row.sqnr_db.value_or(*db));
    }
  }

  row.is_validated_on_noise = field["validation"]["on_noise"].flag() == true;
  for (const Field& one : field["classes"].items()) {
    const auto id = static_cast<int64_t>(one["id"].number().value_or(0));
    row.classes[id] = {one["name"] ? one["name"].text() : fmt::format("class {}", id),
                       one["support"].count().value_or(0),
                       one[figure == "ap" ? "ap" : "recall"].number().value_or(NAN)};
  }
  row.changed_samples = field["changed"]["samples"].count();
  for (const Field& sample : field["changed"]["shown"].items())
    row.shown_samples.push_back(read_sample(sample));
}

Row read_row(const Field& field, const std::string& figure) {
  Row row{field["recipe"].required_text(),
          field["device"].required_text(),
          field["backend"].required_text(),
          field["status"].required_text(),
          field["reason"].text(),
          field["setup"].text(),
          field["cpu"].text(),
          field["isa"].text(),
          field["threads"].count().value_or(0),
          field["like_host"].flag() == true};
  row.tool = field["tool"].text();
  row.backend_flags = field["backend_flags"].texts();
  row.is_emulated = field["emulated"].flag() == true;
  row.is_unsupported = field["unsupported"].flag() == true;
  row.build_seconds = field["build_seconds"].number(0);
  row.artifact_bytes = field["artifact_bytes"].count();
  row.model = field["model"].text();
  row.artifact = field["artifact"].text();
  row.other_files = field["other_files"].texts();
  row.sha256 = field["sha256"].text();
  row.artifact_sha256 = field["artifact_sha256"].text();
  row.emulated_format = field["emulated_format"].text();
  row.size_bytes = field["size_bytes"].count();
  row.remarks = field["remarks"].texts();
  row.within_budget = field["within_budget"].flag();
  row.budgets_missed = field["budgets_missed"].texts();
  row.is_unconfirmed = field["unconfirmed"].flag() == true && row.within_budget == true;
  row.budgets_unconfirmed = field["budgets_unconfirmed"].texts();
  row.samples_needed = field["samples_needed"].count();
  row.max_latency_ms = field["limits"]["latency_ms"].number(0);
  row.max_memory_bytes = field["limits"]["memory_bytes"].count();
  row.max_size_bytes = field["limits"]["size_bytes"].count();
  read_scores(field, figure, row);
  if (const Field ms = field["latency_ms"]) {
    const auto at = [&](const char* key) { return ms[key].number(0).value_or(0); };
    row.latency = Latency{at("min"), at("median"), at("p90"), at("p99")};
    if (row.latency->median <= 0) ms["median"].complain("above 0");
  }
  row.memory_bytes = field["peak_rss_bytes"].count();
  row.load_ms = field["load_ms"].number(0);
  for (const Field& round : field["rounds"].items())
    row.round_medians.push_back(round["median_ms"].number(0).value_or(0));
  row.speedup = speedup_at(field["speedup"]);

  row.layers = read_layers(field);
  return row;
}

Model read_model(const Field& field) {
  Model model{field["name"].required_text(),
              field["model"].text(),
              field["sha256"].text(),
              field["data"].text(),
              field["data_hash"].text(),
              field["figure"].text(),
              field["preprocess"].one_line(),
              field["decoder"].one_line(),
              field["preprocess"].json(),
              field["decoder"].json(),
              field["max_drop"].number(0).value_or(0),
              static_cast<bool>(field["diagnosis"]["remedy"]),
              field["falls_short"].flag() == true,
              field["at_chance"].flag() == true,
              field["data"] && field["task"].text() != name_of(TaskKind::kNone),
              field["remarks"].texts(),
              field["findings"].texts()};
  for (const Field& one : field["thumbnails"].items()) {
    const Thumbnail thumbnail{one["width"].count().value_or(0), one["height"].count().value_or(0),
                              one["jpeg"].text()};
    const auto is_digit = [](unsigned char c) { return std::isalnum(c) || c == '+' || c == '/' || c == '='; };
    if (thumbnail.width < 1 || thumbnail.height < 1 || !std::ranges::all_of(thumbnail.jpeg, is_digit))
      one.complain("a picture");
    model.thumbnails[one["index"].count().value_or(0)] = thumbnail;
  }
  return model;
}

void read_rows(const Field& root, Sweep& sweep) {
  using Identity = std::array<std::string, 4>;
  const auto identity_of = [](const std::string& model, const Field& row) {
    return Identity{model, row["device"].text(), row["backend"].text(), row["recipe"].text()};
  };
  std::map<std::string, size_t> models;
  std::set<Identity> recommended, seen;
  std::map<Identity, std::optional<Estimate>> ties;
  for (const Field& field : root["models"].items()) {
    models.emplace(field["name"].text(), sweep.models.size());
    sweep.models.push_back(read_model(field));
    for (const Field& choice : field["recommended_by_device"].items()) {
      recommended.insert(identity_of(field["name"].text(), choice));
      for (const Field& other : choice["tied_with"].items())
        ties[{field["name"].text(), choice["device"].text(), other["backend"].text(),
              other["recipe"].text()}] = speedup_at(other["speedup"]);
    }
  }
  for (const Field& field : root["results"].items()) {
    const auto found = models.find(field["model_name"].text());
    if (found == models.end()) return field["model_name"].complain("the name of one of the models");
    Model& model = sweep.models[found->second];
    if (!seen.insert(identity_of(model.name, field)).second)
      return field.complain("the only row of its variant");
    Row row = read_row(field, model.figure);
    row.is_recommended = recommended.contains(identity_of(model.name, field));
    row.tie = ties[identity_of(model.name, field)];
    auto group = std::ranges::find(model.groups, row.device, &Group::device);
    (group == model.groups.end() ? model.groups.emplace_back(Group{row.device}) : *group)
        .rows.push_back(std::move(row));
  }
  if (std::ranges::any_of(sweep.models, [](const Model& model) { return model.groups.empty(); }))
    root["results"].complain("a list with rows for each model");
}

// Copying and printing JSON are recursive.
bool is_shallow(std::string_view json) {
  constexpr int kDeepest = 64;
  int depth = 0;
  bool is_quoted = false;
  for (size_t i = 0; i < json.size() && depth <= kDeepest; ++i) {
    if (json[i] == '"') is_quoted = !is_quoted;
    if (is_quoted) i += json[i] == '\\';
    if (!is_quoted) depth += (json[i] == '[' || json[i] == '{') - (json[i] == ']' || json[i] == '}');
  }
  return depth <= kDeepest;
}

}  // namespace

std::optional<double> Row::metric(std::string_view key) const {
  const auto found = std::ranges::find(metrics, key, &std::pair<std::string, double>::first);
  return found == metrics.end() || std::isnan(found->second) ? std::nullopt : std::optional(found->second);
}

std::optional<Estimate> Row::latency_interval() const {
  if (!latency || round_medians.size() < 2) return std::nullopt;
  return edgewise::latency_interval(latency->median, round_medians);
}

const Row* Group::recommended() const {
  const auto found = std::ranges::find_if(rows, &Row::is_recommended);
  return found == rows.end() ? nullptr : &*found;
}

std::string Group::label_of(const Row& row) const {
  return rows.front().backend == rows.back().backend ? row.recipe : row.recipe + "/" + row.backend;
}

Result<Sweep> Sweep::parse(std::string_view json) {
  if (!is_shallow(json)) return invalid("it nests too deeply to be a sweep's results");
  Json document;
  try {
    document = Json::parse(json);
  } catch (const Json::parse_error& error) {
    return invalid("it is not JSON, or is cut short, at byte {}", error.byte)
        .hint("give the results.json of a sweep");
  } catch (const Json::out_of_range&) {
    return invalid("it holds a number that is too large");
  }
  std::optional<Error> fault;
  const Field root(document.is_object() ? &document : nullptr, "", fault);
  if (root["schema"].number() > kSchema)
    return invalid("it has schema {}, and this version reads {}", root["schema"].one_line(), kSchema)
        .hint("use a later edgewise");
  if (root["schema"] && root["error"])
    return invalid("the last sweep there has no results: {}", root["error"]["message"].text())
        .hint("run it again; results.previous.json has those of the last one that finished");
  if (!root["schema"] || !root["results"] || root["models"].items().empty())
    return invalid("it is not the results of a sweep").hint("give the results.json in a sweep's folder");

  Sweep sweep{root["version"].text(),
              root["project"].text(),
              root["file"].text(),
              root["started"].text(),
              root["complete"].flag() == true,
              root["filtered"].flag() == true,
              root["notes"].texts(),
              root["link_remarks"].texts(),
              {root["left_out"]["models"].texts(), root["left_out"]["devices"].texts()}};
  read_rows(root, sweep);
  for (const Field& job : root["jobs"].items()) ++sweep.jobs[job["status"].text()];
  if (fault) return *fault;
  return sweep;
}

bool is_error_record(std::string_view json) {
  const Json document = is_shallow(json) ? Json::parse(json, nullptr, /*allow_exceptions=*/false) : Json();
  return document.contains("schema") && document.contains("error");
}

Result<std::string> read_results_text(const Path& file) {
  constexpr size_t kLargestResults = size_t{1} << 29;
  const FileBytes bytes = EW_TRY(FileBytes::open(file));
  if (bytes.text().size() > kLargestResults)
    return invalid("{}: it is over the limit of 512 MiB", file.string());
  return decode_text(bytes.text()).within("{}", file.string());
}

}  // namespace edgewise::saved
