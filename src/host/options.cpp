#include "host/options.h"

#include <yaml-cpp/yaml.h>
#include <algorithm>

namespace edgewise {
namespace {

Error unexpected_value(std::string_view expected, std::string_view text) {
  return invalid("expected {}, got '{}'", expected, text);
}

template <class Number>
Option::Parser range_parser(const std::function<void(Number)>& store, Number min, Number max,
                            const std::string& expected) {
  return [=](const std::string& text) -> Result<void> {
    const std::optional<Number> number = parse_number<Number>(text);
    if (!(number >= min && number <= max)) return unexpected_value(expected, text);
    store(*number);
    return {};
  };
}

Result<void> parse_value(const Option& option, const std::string& text) {
  if (text.empty()) return unexpected_value("a value", text);
  if (!option.choices.empty() && !option.takes_other_values) {
    for (const std::string_view value : split(text, option.type == Option::Type::kList ? ',' : '\0')) {
      if (std::ranges::count(option.choices, value) == 0)
        return invalid("unknown value '{}'", value).hint("choose from: {}", join(option.choices));
    }
  }
  return option.parse(text);
}

}  // namespace

std::optional<bool> parse_bool(const std::string& text) {
  bool is_on = text == "1";
  if (is_on || text == "0" || YAML::convert<bool>::decode(YAML::Node(text), is_on)) return is_on;
  return std::nullopt;
}

const Setting* find_setting(const Settings& settings, std::string_view name) {
  const auto found = std::ranges::find(settings, name, &Setting::name);
  return found == settings.end() ? nullptr : &*found;
}

void OptionTable::group(std::string title, Option::Scope scope) {
  group_ = std::move(title);
  scope_ = scope;
}

Option& OptionTable::add(Name name, Option::Type type, Option::Parser parse) {
  return options_.emplace_back(Option{std::move(name.name), std::move(name.value_name), std::move(name.help),
                                      type, std::move(parse), group_, scope_});
}

Option& OptionTable::add_toggle(std::string name, std::string help, const std::function<void(bool)>& store) {
  const auto parse = [store](const std::string& text) -> Result<void> {
    const std::optional<bool> is_on = parse_bool(text);
    if (!is_on) return unexpected_value("true or false", text);
    store(*is_on);
    return {};
  };
  return add({std::move(name), "", std::move(help)}, Option::Type::kToggle, parse);
}

Option& OptionTable::add_integer(Name name, const std::function<void(int64_t)>& store, int64_t min,
                                 int64_t max) {
  const std::string expected =
      fmt::format("a whole number from {} {}", min, max == INT64_MAX ? "up" : fmt::format("to {}", max));
  Option& option = add(std::move(name), Option::Type::kInteger, range_parser(store, min, max, expected));
  option.min = min;
  if (max < INT64_MAX) option.max = max;
  return option;
}

Option& OptionTable::add_number(Name name, const std::function<void(double)>& store, double min, double max) {
  const std::string expected = fmt::format("a number from {} to {}", min, max);
  Option& option = add(std::move(name), Option::Type::kNumber, range_parser(store, min, max, expected));
  option.min = min;
  option.max = max;
  return option;
}

Option& OptionTable::text(Name name, std::string& value) {
  return add(std::move(name), Option::Type::kText, [&value](const std::string& text) {
    value = text;
    return Result<void>();
  });
}

Option& OptionTable::path(Name name, Path& value) {
  const auto parse = [&value](const std::string& text) {
    value = text;
    return Result<void>();
  };
  return add(std::move(name), Option::Type::kText, parse).input_file();
}

Option& OptionTable::size(Name name, std::optional<int64_t>& bytes) {
  return add(std::move(name), Option::Type::kText, [&bytes](const std::string& text) -> Result<void> {
    const Result<int64_t> size = parse_size(text);
    if (!size.ok()) return unexpected_value("a size such as 500MB or 2GiB", text);
    bytes = *size;
    return {};
  });
}

Option& OptionTable::repeated(Name name, std::vector<std::string>& values) {
  return add(std::move(name), Option::Type::kList, [&values](const std::string& text) {
    values.push_back(text);
    return Result<void>();
  });
}

Option& OptionTable::comma_list(Name name, std::vector<std::string>& values) {
  return add(std::move(name), Option::Type::kList, [&values](const std::string& text) {
    for (const std::string_view part : split(text, ',')) values.emplace_back(part);
    return Result<void>();
  });
}

Option& OptionTable::numbers(Name name, std::vector<float>& values) {
  const auto parse = [&values](const std::string& text) -> Result<void> {
    const std::optional<std::vector<float>> numbers = parse_numbers<float>(text, ',');
    if (!numbers) return unexpected_value("numbers with commas between them", text);
    values.insert(values.end(), numbers->begin(), numbers->end());
    return {};
  };
  return add(std::move(name), Option::Type::kNumbers, parse).variadic();
}

const Option* OptionTable::find(std::string_view name) const {
  const auto found = std::ranges::find(options_, name, &Option::name);
  return found == options_.end() ? nullptr : &*found;
}

Option& OptionTable::at(std::string_view name) { return *std::ranges::find(options_, name, &Option::name); }

void OptionTable::remove(std::initializer_list<std::string_view> names) {
  std::erase_if(options_, [&](const Option& option) { return std::ranges::count(names, option.name) > 0; });
}

void OptionTable::add_subset(const std::function<void(OptionTable&)>& declare,
                             std::initializer_list<std::string_view> names) {
  OptionTable other;
  declare(other);
  for (const std::string_view name : names) options_.emplace_back(other.at(name)).group = group_;
}

void OptionTable::set_common(std::initializer_list<std::string_view> names) {
  for (Option& option : options_)
    option.is_advanced =
        !option.is_positional() && option.name != "json" && std::ranges::count(names, option.name) == 0;
}

Result<void> OptionTable::apply(const Settings& settings) const {
  for (const Setting& setting : settings) {
    const Option* option = find(setting.name);
    if (!option) continue;
    const std::string place = !setting.location.empty() ? setting.location + ": " + option->key
                              : option->is_positional() ? option->name
                                                        : "--" + option->name;
    for (const std::string& text : setting.values) EW_TRY(parse_value(*option, text).within("{}", place));
  }
  return {};
}

Settings OptionTable::overlay(Settings lower, const Settings& upper) const {
  const auto excludes = [this](const Setting& one, const Setting& other) {
    const Option* option = find(one.name);
    return option && std::ranges::count(option->excludes, other.name) > 0;
  };
  for (const Setting& setting : upper) {
    std::erase_if(lower, [&](const Setting& other) {
      return other.name == setting.name || excludes(setting, other) || excludes(other, setting);
    });
  }
  lower.insert(lower.end(), upper.begin(), upper.end());
  return lower;
}

}  // namespace edgewise
