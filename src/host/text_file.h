// Text as editors and spreadsheets save it.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "base/file.h"

namespace edgewise {

// Calls parse(contents) on a file. Errors name the file.
template <class Parse>
auto parse_file(const Path& path, const Parse& parse) -> decltype(parse(std::string_view())) {
  const FileBytes file = EW_TRY(FileBytes::open(path));
  return parse(file.text()).within("{}", path.string());
}

// Whether the start of the file could be text that decode_text() reads.
bool is_text_file(std::string_view contents);

// Converts UTF-8, UTF-16 or Windows-1252 to UTF-8. UTF-16 needs a byte order mark, and the result has none.
Result<std::string> decode_text(std::string_view contents);

// decode_text() for YAML, whose parser would take a no-break space for part of a key or value. Lines keep
// their numbers.
Result<std::string> decode_yaml(std::string_view contents);

// Whether decoded text starts as JSON does.
bool is_json(std::string_view text);

// Lines may end in LF, CRLF or CR.
std::vector<std::string_view> split_lines(std::string_view text);

// Drops white space at both ends, the invisible kinds that come with pasted text included.
std::string_view trim_blanks(std::string_view text);

// Whether a line holds nothing but separators, as a spreadsheet's empty row does.
bool is_blank_row(std::string_view line);

// The fields of one CSV row, at least one, trimmed and unquoted.
std::vector<std::string> split_fields(std::string_view line, char separator);

}  // namespace edgewise
