// Field lists (host/fields.h) to and from JSON. nlohmann/json.hpp is slow to compile, so only a file that
// handles a Json itself includes it.
#pragma once

#include <nlohmann/json_fwd.hpp>

#include "host/fields.h"

namespace edgewise {

using Json = nlohmann::ordered_json;

// Broken UTF-8 becomes U+FFFD, and a number that is not finite becomes null.
std::string dump_json(const Json& json);  // indented, with a final newline
std::string write_json(const FieldList& list);
RawJson raw_json(const FieldList& list);
std::string json_string(std::string_view text);  // in quotes

// The text is not trusted. An error names the first place that does not fit the list.
Result<void> read_json(std::string_view text, const FieldList& list);

// An object's keys and values on one line, for people. The keys are sorted, and null gives no text.
std::string describe_json(const RawJson& json);

// A writer changes nothing, though a field list takes its record by reference for the sake of readers.
template <class Record>
FieldList fields_to_write(const Record& record) {
  return [&record](RecordVisitor& visit) { visit.flatten(const_cast<Record&>(record)); };
}

}  // namespace edgewise
