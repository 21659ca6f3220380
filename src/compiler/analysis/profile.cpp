#include "compiler/analysis/profile.h"

#include <algorithm>
#include <set>
#include <sstream>

#include "base/text.h"
#include "compiler/formats/onnx/operators.h"
#include "host/yaml_file.h"

namespace edgewise::analysis {
namespace {

constexpr int kProfileFormat = 1;
// With YAML's aliases a small file can describe a huge tree, so both are limited.
constexpr size_t kLargestProfile = 1 << 20;
constexpr int64_t kMaxProfileItems = 200'000;

constexpr BuiltInProfile kBuiltInProfiles[] = {
#include <target_profiles.inc>
};

using Yaml = YAML::Node;
using Names = std::vector<std::string_view>;

std::optional<bool> as_flag(const Yaml& node) {
  bool flag = false;
  return YAML::convert<bool>::decode(node, flag) ? std::optional(flag) : std::nullopt;
}

// A key and its value. An empty value has no line of its own, so errors give the key's.
struct Entry {
  std::string key;
  Yaml place, value;

  Error expected(std::string_view what) const {
    const std::string found = value.IsScalar() ? fmt::format(", not '{}'", value.Scalar()) : "";
    return on_line_of(place, invalid("{} must be {}{}", key, what, found));
  }
  Error unknown(const Names& known) const {
    return on_line_of(place, invalid("unknown key '{}'", key).hint("choose from: {}", join(known)));
  }
  Result<std::string> text() const {
    if (!value.IsScalar() || value.Scalar().empty()) return expected("text");
    return value.Scalar();
  }
  Result<bool> flag() const {
    if (!as_flag(value)) return expected("yes or no");
    return *as_flag(value);
  }
  Result<double> number() const {
    const double number = parse_number<double>(value.Scalar()).value_or(NAN);
    if (!std::isfinite(number)) return expected("a number");
    return number;
  }

  Result<double> number_within(double min, double max) const {
    const double given = EW_TRY(number());
    if (given < min || given > max) return expected(fmt::format("from {} to {}", min, max));
    return given;
  }
};

using Entries = std::vector<Entry>;

class ProfileReader {
 public:
  Result<TargetProfile> read(const Yaml& root) {
    if (!root.IsMap() || !root["format"])
      return invalid("the file is not a target profile, which starts with `format: {}`", kProfileFormat)
          .hint("start from a copy: edgewise inspect --print-target kl720");
    if (const Entry format{"format", root["format"], root["format"]};
        EW_TRY(format.number()) != kProfileFormat)
      return format.expected(fmt::to_string(kProfileFormat)).hint("a later format needs a later edgewise");
    for (const Entry& entry : EW_TRY(members({"the profile", root, root}))) EW_TRY(read_member(entry));
    for (const char* key : {"name", "others"}) {
      if (!root[key]) return invalid("the key '{}' is missing", key);
    }
    return std::move(profile_);
  }

 private:
  Result<void> spend(const Yaml& node, size_t items) {
    if ((spent_ += static_cast<int64_t>(items)) <= kMaxProfileItems) return {};
    return on_line_of(node, invalid("the profile grows past the limit of {} items", kMaxProfileItems));
  }

  Result<Entries> members(const Entry& map) {
    if (!map.value.IsMap()) return map.expected("a map of `key: value`");
    Entries entries;
    std::set<std::string> seen;
    for (const auto& member : map.value) {
      const std::string key = EW_TRY(Entry{"a key", member.first, member.first}.text());
      if (!seen.insert(key).second) return on_line_of(member.first, invalid("'{}' is given twice", key));
      EW_TRY(spend(map.place, 1 + (key.size() + member.second.Scalar().size()) / 64));
      entries.push_back({key, member.first, member.second});
    }
    return entries;
  }

  // A lone value is a list of one.
  Result<Entries> items(const Entry& list) {
    if (!list.value.IsSequence()) return Entries{list};
    if (list.value.size() == 0) return list.expected("a list with something in it");
    Entries entries;
    for (const Yaml& item : list.value) {
      EW_TRY(spend(list.place, 1 + item.Scalar().size() / 64));
      entries.push_back({list.key, item.IsNull() ? list.place : item, item});
    }
    return entries;
  }

  Result<void> read_member(const Entry& entry) {
    if (entry.key == "name") {
      profile_.name = EW_TRY(entry.text());
    } else if (entry.key == "summary") {
      profile_.summary = entry.value.IsNull() ? "" : EW_TRY(entry.text());
    } else if (entry.key == "others") {
      if (!parse_name(as_flag(entry.value) == false ? "no" : entry.value.Scalar(), profile_.others))
        return entry.expected("one of " + join(names_of(profile_.others)));
    } else if (entry.key == "notes") {
      for (const Entry& note : EW_TRY(items(entry))) profile_.notes.push_back(EW_TRY(note.text()));
    } else if (entry.key == "memory") {
      for (const Entry& limit : EW_TRY(items(entry))) EW_TRY(read_limit(limit));
    } else if (entry.key == "operators") {
      for (const Entry& row : EW_TRY(members(entry))) EW_TRY(read_operators(row));
    } else if (entry.key != "format") {
      return entry.unknown({"format", "name", "summary", "notes", "memory", "others", "operators"});
    }
    return {};
  }

  Result<void> read_limit(const Entry& map) {
    MemoryLimit limit;
    for (const Entry& entry : EW_TRY(members(map))) {
      if (entry.key == "name") {
        limit.name = EW_TRY(entry.text());
      } else if (entry.key == "megabytes") {
        limit.bytes = std::llround(1e6 * EW_TRY(entry.number_within(1e-6, 1e9)));
      } else if (entry.key == "bits") {
        limit.bits = static_cast<int64_t>(std::ceil(EW_TRY(entry.number_within(1, 64))));
      } else if (entry.key == "activations") {
        limit.holds_activations = EW_TRY(entry.flag());
      } else {
        return entry.unknown({"name", "megabytes", "bits", "activations"});
      }
    }
    if (limit.name.empty() || limit.bytes == 0) return map.expected("given a name and megabytes");
    profile_.memory.push_back(limit);
    return {};
  }

  // The key names one operator, or several with commas or spaces between.
  Result<void> read_operators(const Entry& row) {
    std::string names = row.key;
    std::ranges::replace(names, ',', ' ');
    std::istringstream stream(names);
    for (std::string name; stream >> name;) {
      // Any other name may be a vendor's operator, or one that we lack.
      for (const formats::OnnxOperator& known : formats::onnx_operators()) {
        if (known.name != name && known.name.size() == name.size() &&
            lower_case(known.name) == lower_case(name))
          return on_line_of(row.place, invalid("ONNX spells '{}' as '{}'", name, known.name));
      }
      if (profile_.operators.contains(name))
        return on_line_of(row.place, invalid("'{}' is given twice", name));
      for (const Entry& one : EW_TRY(items(row))) profile_.operators[name].push_back(EW_TRY(read_case(one)));
    }
    return {};
  }

  Result<Case> read_case(const Entry& map) {
    if (const std::optional<bool> is_supported = as_flag(map.value))
      return *is_supported ? Case{}
                           : Case{{}, ModelInfo::Support::kNo, "the profile rules this operator out"};
    if (!map.value.IsMap()) return map.expected("yes, no, a map of conditions, or a list of such maps");
    Case result;
    for (const Entry& entry : EW_TRY(members(map))) {
      const ModelInfo::Support answer = entry.key == "refuse"       ? ModelInfo::Support::kNo
                                        : entry.key == "unverified" ? ModelInfo::Support::kUnknown
                                                                    : ModelInfo::Support::kYes;
      if (answer == ModelInfo::Support::kYes && entry.key != "note") {
        result.conditions.push_back(EW_TRY(read_condition(entry)));
        continue;
      }
      if (!result.note.empty())
        return on_line_of(entry.place, invalid("give one of note, unverified and refuse"));
      result.answer = answer;
      result.note = EW_TRY(entry.text());
    }
    return result;
  }

  Result<Condition> read_condition(const Entry& entry) {
    Names known = {"note", "unverified", "refuse"};
    Condition condition{nullptr};
    for (const Property& property : all_properties()) {
      known.push_back(property.name);
      if (property.name == entry.key) condition.property = &property;
    }
    if (!condition.property) return entry.unknown(known);
    const Property::Kind kind = condition.property->kind;
    if (kind == Property::Kind::kNumbers && entry.value.IsMap()) return read_bounds(entry, condition);
    for (const Entry& choice : EW_TRY(items(entry))) {
      if (kind == Property::Kind::kNumbers) condition.numbers.push_back(EW_TRY(choice.number()));
      if (kind == Property::Kind::kFlag) condition.words.emplace_back(EW_TRY(choice.flag()) ? "yes" : "no");
      if (kind == Property::Kind::kWord) condition.words.push_back(EW_TRY(choice.text()));
    }
    return condition;
  }

  Result<Condition> read_bounds(const Entry& map, Condition condition) {
    const Entries bounds = EW_TRY(members(map));
    for (const Entry& bound : bounds) {
      if (bound.key != "min" && bound.key != "max") return bound.unknown({"min", "max"});
      (bound.key == "min" ? condition.min : condition.max) = EW_TRY(bound.number());
    }
    if (bounds.empty() || condition.min > condition.max)
      return map.expected("a min, a max, or both in that order");
    return condition;
  }

  TargetProfile profile_;
  int64_t spent_ = 0;
};

}  // namespace

Result<TargetProfile> parse_target_profile(const std::string& yaml) {
  if (yaml.size() > kLargestProfile)
    return invalid("the file is over the limit of 1 MiB for a target profile");
  try {
    const Yaml root = YAML::Load(yaml);
    // Load() would pass over a second document, and LoadAll() never returns from some stray commas.
    if (const size_t next = yaml.find("\n---", root.Mark().pos); next != std::string::npos)
      return invalid("line {}: a second document starts here", std::count(&yaml[0], &yaml[next], '\n') + 2);
    return ProfileReader().read(root);
  } catch (const YAML::Exception& error) {
    return invalid("line {}: {}", error.mark.line + 1, error.msg)
        .hint("check the YAML there; indent with spaces, and quote text that holds a colon");
  }
}

std::span<const BuiltInProfile> built_in_profiles() { return kBuiltInProfiles; }

}  // namespace edgewise::analysis
