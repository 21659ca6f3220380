// Results as one JSON document. Keys are a promise: they may be added, and never changed.
#pragma once

#include "host/json.h"

namespace edgewise {

inline constexpr int kSchema = 1;

// `schema` and `version`, and then the record's fields.
template <class Record>
std::string as_json(const Record& record) {
  return write_json([&](RecordVisitor& visit) {
    visit.derived("schema", kSchema);
    visit.derived("version", std::string(EDGEWISE_VERSION));
    fields_to_write(record)(visit);
  });
}

inline void error_fields(RecordVisitor& visit, const Error& error) {
  visit.derived("status", static_cast<int>(error.kind()));
  visit.derived("message", error.describe());
}

inline void fields(RecordVisitor& visit, const Error& error) {
  visit.object("error", [&] { error_fields(visit, error); });
}

}  // namespace edgewise
