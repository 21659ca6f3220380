// A project file's keys are the flags of `sweep`. The command declares each once, and that serves its help,
// the file's reader and the file's schema.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

namespace edgewise::project {

struct FlagKind {
  enum class Type { kToggle, kText, kInteger, kNumber, kList, kNumbers };

  std::string flag;   // without its dashes
  std::string value;  // what help calls that
  std::string help;
  Type type = Type::kText;
  std::optional<double> least, most;
  std::vector<std::string> choices;  // empty for any
  std::string letter;                // of its short form, if it has one
};

// A flag with its values, as typed or as a file gives them.
struct Setting {
  std::string flag;
  std::vector<std::string> values;
  std::string place;  // "edgewise.yaml: line 3, column 1". Empty for what was typed
  bool is_path = false;
};

using Settings = std::vector<Setting>;

// The lower ones, but for those that the upper ones repeat or rule out, and then the upper ones.
Settings overlaid(Settings lower, const Settings& upper);
const Setting* find_setting(const Settings& settings, std::string_view flag);

// Where a key may stand. Each may at the top, where it holds for all models and devices.
enum class Level { kTop, kModel, kDevice };

struct Key {
  std::string name;
  const FlagKind* kind;

  bool is_path() const;
  // Its value may be a mapping from the names of inputs.
  bool is_for_inputs() const { return kind->flag == "shape" || kind->flag == "const"; }
  // Or from the names of another program's options.
  bool is_for_options() const { return kind->value == "KEY=VALUE"; }
};

std::vector<Key> keys_at(Level level, std::span<const FlagKind> kinds);

}  // namespace edgewise::project
