// One list of named fields serves a record's cache entry and its JSON, in both directions:
//
//   void fields(RecordVisitor& visit) {
//     visit("median_ms", median_ms);                      // cached, written to JSON and read from it
//     visit("tool", tool, kNullIfEmpty);                  // null where the string is empty
//     visit.derived("noisy", is_noisy());                 // only written to JSON
//     visit.cached(rounds);                               // only cached
//   }
//
// A type from a lower module has its list in a function `fields(visit, value)`. host/json.h reads and writes
// JSON. The cache uses Serializer, which holds NaN and infinities exactly.
#pragma once

#include <concepts>
#include <cstdlib>
#include <functional>
#include <map>
#include <ranges>

#include "base/serializer.h"

namespace edgewise {

// A JSON object whose keys are data, such as the names of metrics.
template <class T>
using Named = std::vector<std::pair<std::string, T>>;

// Null where the name is missing.
template <class T>
const T* find_named(const Named<T>& items, std::string_view name) {
  const auto found = std::ranges::find(items, name, &std::pair<std::string, T>::first);
  return found == items.end() ? nullptr : &found->second;
}

// A JSON value that is passed on without being interpreted.
struct RawJson {
  std::string text = "null";

  bool is_null() const { return text == "null"; }
};

// What JSON does with an empty string, list or optional, or with zero or false.
enum class FieldRule { kWriteIfEmpty, kNullIfEmpty, kOmitIfEmpty, kRequired };
using enum FieldRule;

class RecordVisitor {
 public:
  virtual ~RecordVisitor() = default;

  bool is_reading() const { return is_reading_; }
  bool reads_json() const { return !cache_ && is_reading_; }
  bool writes_json() const { return !cache_ && !is_reading_; }

  // A key that the JSON lacks leaves the member as it is. So does null, which is NaN for a double.
  template <class T>
  void operator()(std::string_view key, T& member, FieldRule rule = kWriteIfEmpty) {
    const bool is_blank = writes_json() && rule != kWriteIfEmpty && is_empty(member);
    if (!(is_blank && rule == kOmitIfEmpty) && enter(key)) {
      if (!(is_blank && rule == kNullIfEmpty)) carry(member);
      leave();
    }
    if (rule == kRequired && reads_json() && is_empty(member)) reject(fmt::format("has no {}", key));
  }

  // The same, but JSON is written with `shown` in place of the member.
  template <class T, class Shown>
  void shown_as(std::string_view key, T& member, Shown shown, FieldRule rule = kWriteIfEmpty) {
    writes_json() ? (*this)(key, shown, rule) : (*this)(key, member, rule);
  }

  // A later value for the same key replaces an earlier one.
  template <class T>
  void derived(std::string_view key, T value, FieldRule rule = kWriteIfEmpty) {
    if (writes_json()) (*this)(key, value, rule);
  }

  template <class... Members>
  void cached(Members&... members) {
    if (cache_) (*cache_)(members...);
  }

  // The part's fields lie in the same JSON object as the caller's.
  template <class T>
  void flatten(T& part) {
    if constexpr (requires { part.fields(*this); }) {
      part.fields(*this);
    } else {
      fields(*this, part);
    }
  }

  // JSON holds the part where it has a value for `key`.
  template <class T>
  void flatten(std::optional<T>& part, std::string_view key) {
    if (reads_json() ? has(key) : carry_presence(part.has_value())) flatten(part ? *part : part.emplace());
  }

  template <class T>
  void flatten(Named<T>& items) {
    keys(items, &std::pair<std::string, T>::first);
    for (auto& [key, value] : items) (*this)(key, value);
  }

  // A nested object, whose fields `list_fields` visits.
  void object(std::string_view key, const std::function<void()>& list_fields);

  // A list of objects, whose fields `list_fields(item)` visits.
  template <class Items, class ListFields>
  void objects(std::string_view key, Items&& items, const ListFields& list_fields) {
    if (!enter(key)) return;
    carry_items(items, [&](auto& item) {
      begin_object();
      list_fields(item);
    });
    leave();
  }

  // For an object whose keys are data. When reading, this makes an item for each key.
  template <class Item, class Key>
  void keys(std::vector<Item>& items, Key key_member) {
    std::vector<std::string> names;
    names.reserve(items.size());
    for (const Item& item : items) names.push_back(item.*key_member);
    carry_keys(names);
    items.resize(names.size());
    for (size_t i = 0; is_reading_ && i < names.size(); ++i) items[i].*key_member = names[i];
  }

  // Fails the reading of JSON. `problem` follows the place in the message: "is not an image".
  virtual void reject(std::string_view /*problem*/) {}

 protected:
  RecordVisitor(bool is_reading, Serializer* cache) : is_reading_(is_reading), cache_(cache) {}

  // Each goes down to a value, which stays null unless something is carried. leave() must follow true.
  virtual bool enter(std::string_view key) = 0;
  virtual bool enter_item(size_t index, bool exists) = 0;       // a reader ignores `exists`
  virtual void enter_new(std::string_view key) { enter(key); }  // a writer need not look for the key
  virtual void leave() {}
  virtual void begin_object() {}
  virtual void begin_list() {}
  virtual bool has(std::string_view /*key*/) { return false; }
  virtual bool carry_presence(bool is_present) { return is_present; }
  virtual void carry_keys(std::vector<std::string>& /*keys*/) {}
  virtual void carry_value(bool& value) = 0;
  virtual void carry_value(int64_t& value) = 0;
  virtual void carry_value(double& value) = 0;
  virtual void carry_value(std::string& value) = 0;
  virtual void carry_value(RawJson& value) = 0;

 private:
  template <class T>
  static bool is_empty(const T& value) {
    if constexpr (requires { value.empty(); }) return value.empty();
    if constexpr (requires { value.has_value(); }) return !value.has_value();
    if constexpr (std::is_arithmetic_v<T>) return value == T{};
    return false;
  }

  template <class Items, class CarryItem>
  void carry_items(Items& items, const CarryItem& carry_item) {
    begin_list();
    if constexpr (std::default_initializable<std::ranges::range_value_t<Items>> &&
                  requires { items.emplace_back(); }) {
      if (is_reading_) items.clear();
      for (; is_reading_ && enter_item(items.size(), false); leave()) carry_item(items.emplace_back());
    }
    if (is_reading_) return;
    for (size_t index = 0; auto& item : items) {
      enter_item(index++, true);
      carry_item(item);
      leave();
    }
    enter_item(std::size(items), false);
  }

  template <class T>
  void carry(std::optional<T>& value) {
    if (carry_presence(value.has_value())) carry(value ? *value : value.emplace());
  }

  template <class T>
  void carry(std::vector<T>& items) {
    carry_items(items, [this](T& item) { carry(item); });
  }

  template <class T>
  void carry(Named<T>& items) {
    begin_object();
    flatten(items);
  }

  // Written, and never read back.
  template <class T>
  void carry(std::map<std::string, T>& items) {
    begin_object();
    for (auto& [key, value] : items) {
      enter_new(key);
      carry(value);
      leave();
    }
  }

  void carry(std::nullptr_t /*null*/) {}
  void carry(float& value);
  void carry(Path& path);

  template <class T>
  void carry(T& value) {
    if constexpr (requires { carry_value(value); }) {
      carry_value(value);
    } else if constexpr (std::is_integral_v<T>) {
      auto wide = static_cast<int64_t>(value);
      carry_value(wide);
      if (is_reading_) value = static_cast<T>(wide);
    } else if constexpr (std::is_enum_v<T>) {
      std::string name(name_of(value));
      carry_value(name);
      if (is_reading_ && !parse_name(name, value)) reject("is not a known name");
    } else if constexpr (std::is_convertible_v<T, std::string_view>) {  // written, and never read back
      std::string text(value);
      carry_value(text);
    } else {
      begin_object();
      flatten(value);
    }
  }

  bool is_reading_;
  Serializer* cache_;
};

void fields(RecordVisitor& visit, Port& port);

using FieldList = std::function<void(RecordVisitor& visit)>;

void serialize_fields(Serializer& serializer, const FieldList& list);

// Lets Serializer carry a record. Taking the address rules out types whose fields() is a template.
template <class Record>
requires requires(Record& record, RecordVisitor& visit) {
  &Record::fields;
  record.fields(visit);
}
void serialize(Serializer& serializer, Record& record) {
  serialize_fields(serializer, [&](RecordVisitor& visit) { record.fields(visit); });
}

}  // namespace edgewise
