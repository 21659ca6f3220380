#include "host/json.h"

#include <cmath>
#include <nlohmann/json.hpp>
#include <set>

#include "base/text.h"

namespace edgewise {
namespace {

std::string dump_with_indent(const Json& json, int indent) {
  return json.dump(indent, ' ', false, Json::error_handler_t::replace);
}

class JsonWriter final : public RecordVisitor {
 public:
  static Json write(const FieldList& list) {
    Json root;
    JsonWriter visit(root);
    list(visit);
    return root;
  }

 private:
  explicit JsonWriter(Json& root) : RecordVisitor(false, nullptr), path_{&root} { begin_object(); }

  bool enter(std::string_view key) override {
    path_.push_back(&((*path_.back())[std::string(key)] = nullptr));
    return true;
  }

  void enter_new(std::string_view key) override {
    path_.push_back(&path_.back()->get_ref<Json::object_t&>().emplace_back(key, nullptr).second);
  }

  bool enter_item(size_t /*index*/, bool exists) override {
    if (exists) path_.push_back(&path_.back()->emplace_back());
    return exists;
  }

  void leave() override { path_.pop_back(); }

  // An ordered object that outgrows its storage copies all that it holds. The large ones are near the root.
  void begin_object() override {
    *path_.back() = Json::object();
    path_.back()->get_ref<Json::object_t&>().reserve(path_.size() <= 3 ? 96 : 8);
  }

  void begin_list() override { *path_.back() = Json::array(); }
  void carry_value(bool& value) override { *path_.back() = value; }
  void carry_value(int64_t& value) override { *path_.back() = value; }
  void carry_value(double& value) override { *path_.back() = value; }
  void carry_value(std::string& value) override { *path_.back() = value; }
  void carry_value(RawJson& value) override { *path_.back() = Json::parse(value.text); }

  std::vector<Json*> path_;
};

// After the first problem, it enters nothing more.
class JsonReader final : public RecordVisitor {
 public:
  explicit JsonReader(const Json& root) : RecordVisitor(true, nullptr), path_{{&root}} {}

  void reject(std::string_view problem) override {
    std::string place;
    for (const Step& step : std::span(path_).subspan(1))
      place += step.index ? fmt::format("[{}]", *step.index) : fmt::format(".{}", step.key);
    if (!error) error = invalid("{} {}", place.empty() ? "the document" : place.substr(1), problem);
  }

  std::optional<Error> error;

 private:
  struct Step {
    const Json* value;
    std::string_view key;
    std::optional<size_t> index;
  };

  const Json& current() const { return *path_.back().value; }

  bool expect(bool has_type, std::string_view type) {
    if (!has_type && !current().is_null()) reject(fmt::format("is not {}", type));
    return has_type;
  }

  bool enter(std::string_view key) override {
    const auto found = current().find(std::string(key));
    if (error || found == current().end()) return false;
    path_.push_back({&*found, key});
    return true;
  }

  bool enter_item(size_t index, bool /*exists*/) override {
    if (error || !current().is_array() || index >= current().size()) return false;
    path_.push_back({&current()[index], "", index});
    return true;
  }

  bool has(std::string_view key) override {
    const auto found = current().find(std::string(key));
    return found != current().end() && !found->is_null();
  }

  void leave() override { path_.pop_back(); }
  void begin_object() override { expect(current().is_object(), "an object"); }
  void begin_list() override { expect(current().is_array(), "a list"); }
  bool carry_presence(bool /*is_present*/) override { return !current().is_null(); }

  void carry_keys(std::vector<std::string>& keys) override {
    keys.clear();
    if (!current().is_object()) return;
    for (const auto& member : current().items()) keys.push_back(member.key());
  }

  void carry_value(bool& value) override {
    if (expect(current().is_boolean(), "true or false")) value = current().get<bool>();
  }

  // Other tools may write a whole number as 3.0.
  void carry_value(int64_t& value) override {
    const bool fits = current().is_number() && std::abs(current().get<double>()) < 0x1p63;
    if (expect(fits || current().is_number_integer(), "a whole number")) value = current().get<int64_t>();
  }

  void carry_value(double& value) override {
    value = expect(current().is_number(), "a number") ? current().get<double>() : NAN;
  }

  void carry_value(std::string& value) override {
    if (expect(current().is_string(), "text")) value = current().get<std::string>();
  }

  void carry_value(RawJson& value) override { value.text = dump_with_indent(current(), -1); }

  std::vector<Step> path_;
};

// Copying and printing JSON are recursive, so depth is checked first. That pass keeps nothing, because
// nlohmann takes quadratic time to build a long list under a callback.
Result<Json> parse_untrusted(std::string_view text) {
  constexpr int kMaxDepth = 64;
  const auto check_depth = [](int depth, Json::parse_event_t /*event*/, Json& /*value*/) {
    if (depth > kMaxDepth) throw std::length_error("depth");
    return false;
  };
  try {
    std::ignore = Json::parse(text, check_depth);
    return Json::parse(text);
  } catch (const std::length_error&) {
    return invalid("the JSON nests too deeply");
  } catch (const Json::parse_error& error) {
    return invalid("the text is not JSON, or is cut short, at byte {}", error.byte);
  } catch (const Json::out_of_range&) {
    return invalid("the JSON holds a number that is too large");
  }
}

std::string describe_json_value(const Json& json) {
  if (!json.is_object())
    return json.is_null() ? "" : json.is_string() ? json.get<std::string>() : json.dump();
  std::set<std::string> members;
  for (const auto& member : json.items())
    members.insert(member.key() + " " + describe_json_value(member.value()));
  return join(members);
}

}  // namespace

std::string dump_json(const Json& json) { return dump_with_indent(json, 2) + "\n"; }

std::string write_json(const FieldList& list) { return dump_json(JsonWriter::write(list)); }

RawJson raw_json(const FieldList& list) { return {dump_with_indent(JsonWriter::write(list), -1)}; }

std::string json_string(std::string_view text) { return dump_with_indent(Json(text), -1); }

Result<void> read_json(std::string_view text, const FieldList& list) {
  const Json root = EW_TRY(parse_untrusted(text));
  JsonReader visit(root);
  list(visit);
  return visit.error ? *visit.error : Result<void>();
}

std::string describe_json(const RawJson& json) { return describe_json_value(Json::parse(json.text)); }

}  // namespace edgewise
