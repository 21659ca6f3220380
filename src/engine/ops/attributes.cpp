#include "engine/ops/attributes.h"

#include <algorithm>

namespace edgewise {

Attribute* FieldVisitor::slot(std::string_view name) {
  std::string path = prefix_ + std::string(name);
  if (!reading_) return &attributes_.emplace_back(Attribute{std::move(path)});
  for (Attribute& attribute : attributes_) {
    if (attribute.name != path) continue;
    ++taken_;
    return &attribute;
  }
  return nullptr;
}

template <class T>
void FieldVisitor::visit_one(std::string_view name, T& value, std::vector<T> Attribute::*list) {
  Attribute* attribute = slot(name);
  if (!attribute) return;
  if (!reading_) {
    attribute->*list = {value};
  } else if ((attribute->*list).size() == 1) {
    value = (attribute->*list)[0];
  } else {
    malformed_ = attribute->name;
  }
}

void FieldVisitor::operator()(std::string_view name, int64_t& value) {
  visit_one(name, value, &Attribute::integers);
}

void FieldVisitor::operator()(std::string_view name, float& value) {
  visit_one(name, value, &Attribute::floats);
}

void FieldVisitor::operator()(std::string_view name, bool& value) {
  int64_t number = value;
  (*this)(name, number);
  value = number != 0;
}

void FieldVisitor::operator()(std::string_view name, std::vector<int64_t>& values) {
  if (Attribute* attribute = slot(name))
    reading_ ? values = attribute->integers : attribute->integers = values;
}

void FieldVisitor::operator()(std::string_view name, std::vector<float>& values) {
  if (Attribute* attribute = slot(name)) reading_ ? values = attribute->floats : attribute->floats = values;
}

size_t FieldVisitor::visit_enum(std::string_view name, std::span<const std::string_view> names,
                                size_t current) {
  Attribute* attribute = slot(name);
  if (!attribute) return current;
  if (!reading_) attribute->word = names[current];
  const auto found = std::find(names.begin(), names.end(), attribute->word);
  if (found != names.end()) return found - names.begin();
  malformed_ = attribute->name;
  return current;
}

Result<void> FieldVisitor::finish() const {
  if (!malformed_.empty())
    return unsupported("attribute '{}' has a value that this version lacks", malformed_);
  if (taken_ != attributes_.size()) return unsupported("an attribute is unknown to this version");
  return {};
}

}  // namespace edgewise
