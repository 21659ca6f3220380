// A table of typed options. The command line, project files, the JSON Schema, shell completion and the manual
// page are all front ends of it.
#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "base/file.h"
#include "base/text.h"

namespace edgewise {

// The text that was given for one option, and where.
struct Setting {
  std::string name;
  std::vector<std::string> values;
  std::string location;  // "edgewise.yaml: line 3, column 1". Empty for the command line
};
using Settings = std::vector<Setting>;

const Setting* find_setting(const Settings& settings, std::string_view name);

struct Option {
  enum class Type { kToggle, kText, kInteger, kNumber, kNumbers, kList };
  // Where a project file may set it. Any scope except kCommandLine also allows a top-level key.
  enum class Scope { kCommandLine, kProject, kModel, kDevice, kModelOrDevice };
  // A project file's paths start from its own folder. An input must exist.
  enum class File { kNone, kInput, kInputOrChoice, kOutput };
  using Parser = std::function<Result<void>(const std::string& text)>;

  std::string name;  // without dashes, or in capitals for a positional argument
  std::string value_name, help;
  Type type = Type::kText;
  Parser parse;  // stores one value

  std::string group;  // the heading in help
  Scope scope = Scope::kCommandLine;
  std::string key = name;  // in project files
  std::string alias;       // "-o"
  File file = File::kNone;
  std::optional<double> min, max;
  std::vector<std::string> choices;   // empty for any value
  std::vector<std::string> excludes;  // options that this replaces when a later layer sets it
  bool is_required = false;
  bool takes_other_values = false;  // `choices` are only examples
  bool is_variadic = false;         // several values may follow one flag
  bool takes_mapping = false;       // a project file may write NAME=VALUE items as a mapping
  bool takes_yaml_list = false;     // a project file may write one comma-separated value as a list
  bool is_advanced = false;         // only --help-all shows it

  bool is_positional() const { return std::isupper(static_cast<unsigned char>(name[0])); }

  // A file has an extension or a folder, so a bare word is taken for a choice.
  bool is_path(std::string_view value) const {
    return file == File::kInputOrChoice ? value.find_first_of("./") != std::string::npos
                                        : file != File::kNone;
  }

  Option& in(Scope where) { return with(scope, where); }
  Option& with_key(std::string text) { return with(key, std::move(text)); }
  Option& with_alias(std::string text) { return with(alias, std::move(text)); }
  Option& input_file() { return with(file, File::kInput); }
  Option& output_file() { return with(file, File::kOutput); }
  Option& excluding(std::vector<std::string> names) { return with(excludes, std::move(names)); }
  Option& required() { return with(is_required, true); }
  Option& variadic() { return with(is_variadic, true); }
  Option& accepts_yaml_list() { return with(takes_yaml_list, true); }
  Option& mapping() { return with(takes_mapping, true); }
  Option& or_other() { return with(takes_other_values, true); }

  template <class Names, class Name = std::identity>
  Option& with_choices(const Names& names, Name name_of_item = {}) {
    for (const auto& item : names) choices.emplace_back(std::invoke(name_of_item, item));
    return *this;
  }

 private:
  template <class T>
  Option& with(T& member, T value) {
    member = std::move(value);
    return *this;
  }
};

// Each option is bound to a variable, which must outlive the table and keeps its value unless it is set.
class OptionTable {
 public:
  struct Name {
    std::string name, value_name, help;
  };

  // Gives the options that follow their heading and their scope.
  void group(std::string title, Option::Scope scope = Option::Scope::kModel);

  Option& add(Name name, Option::Type type, Option::Parser parse);

  // Each of these takes a plain variable or a std::optional.
  Option& toggle(const std::string& name, const std::string& help, auto& value, bool when_on = true) {
    return add_toggle(name, help, [&value, when_on](bool on) { value = on == when_on; });
  }
  Option& integer(const Name& name, auto& value, int64_t min, int64_t max = INT64_MAX) {
    const auto store = [&value](int64_t number) { value = number; };
    return add_integer(name, store, min, max);
  }
  Option& number(const Name& name, auto& value, double min, double max) {
    const auto store = [&value](double number) { value = number; };
    return add_number(name, store, min, max);
  }

  Option& add_toggle(std::string name, std::string help, const std::function<void(bool)>& store);
  Option& text(Name name, std::string& value);
  Option& path(Name name, Path& value);
  Option& size(Name name, std::optional<int64_t>& bytes);
  // One value each time that it is given.
  Option& repeated(Name name, std::vector<std::string>& values);
  Option& comma_list(Name name, std::vector<std::string>& values);
  // Separated by commas or spaces.
  Option& numbers(Name name, std::vector<float>& values);

  const std::vector<Option>& all() const { return options_; }
  const Option* find(std::string_view name) const;
  // The option must be in the table.
  Option& at(std::string_view name);
  void remove(std::initializer_list<std::string_view> names);
  // Adds some of the options that `declare` would, to the current group.
  void add_subset(const std::function<void(OptionTable&)>& declare,
                  std::initializer_list<std::string_view> names);
  // Marks every other flag as advanced.
  void set_common(std::initializer_list<std::string_view> names);

  // Parses the settings into the variables, and skips those of other tables. An error has the location.
  Result<void> apply(const Settings& settings) const;
  // Merges two layers. A setting in `upper` replaces the same option in `lower`, and any that it excludes.
  Settings overlay(Settings lower, const Settings& upper) const;

 private:
  Option& add_integer(Name name, const std::function<void(int64_t)>& store, int64_t min, int64_t max);
  Option& add_number(Name name, const std::function<void(double)>& store, double min, double max);

  std::vector<Option> options_;
  std::string group_ = "Options";
  Option::Scope scope_ = Option::Scope::kModel;
};

// 1, 0, or a YAML boolean such as true or off.
std::optional<bool> parse_bool(const std::string& text);

template <class Number>
std::optional<std::vector<Number>> parse_numbers(std::string_view text, char separator) {
  std::vector<Number> numbers;
  for (const std::string_view part : split(text, separator)) {
    const std::optional<Number> number = parse_number<Number>(part);
    if (!number) return std::nullopt;
    numbers.push_back(*number);
  }
  return numbers;
}

}  // namespace edgewise
