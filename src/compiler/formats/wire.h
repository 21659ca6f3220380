// Protobuf messages whose schema is not linked in, read by field number.
#pragma once

#include <google/protobuf/unknown_field_set.h>

#include <climits>
#include <string_view>
#include <vector>

namespace edgewise::formats {

using google::protobuf::UnknownField;
using google::protobuf::UnknownFieldSet;

[[nodiscard]] inline bool parse_message(std::string_view bytes, UnknownFieldSet& message) {
  return bytes.size() <= INT_MAX && message.ParseFromArray(bytes.data(), static_cast<int>(bytes.size()));
}

// The strings or nested messages in one field, as views of `message`.
inline std::vector<std::string_view> strings_in(const UnknownFieldSet& message, int number) {
  std::vector<std::string_view> values;
  for (int i = 0; i < message.field_count(); ++i) {
    const UnknownField& field = message.field(i);
    if (field.number() == number && field.type() == UnknownField::TYPE_LENGTH_DELIMITED)
      values.emplace_back(field.length_delimited());
  }
  return values;
}

}  // namespace edgewise::formats
