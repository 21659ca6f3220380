// For JSON that is built as a tree, and not from a record's field list. No header includes this one, since it
// is slow to compile.
#pragma once

#include <nlohmann/json.hpp>

#include "workflow/results/json.h"

namespace edgewise {

// An object that outgrows its storage copies all that it holds, so large ones are given room at the start.
inline Json object_with_room(size_t members) {
  Json json = Json::object();
  json.get_ref<Json::object_t&>().reserve(members);
  return json;
}

template <class Items, class Convert>
Json json_list(const Items& items, const Convert& convert) {
  Json list = Json::array();
  for (const auto& item : items) list.push_back(convert(item));
  return list;
}

}  // namespace edgewise
