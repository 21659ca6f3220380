// Text as editors and spreadsheets save it.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "base/error.h"

namespace edgewise {

// Whether the start of the file could be text that decode_text() reads.
bool is_text_file(std::string_view contents);

// UTF-8 from UTF-8, UTF-16 or, failing those, Windows-1252. A byte order mark is dropped.
Result<std::string> decode_text(std::string_view contents);

// The same for YAML, less what comes along when text is pasted. Lines keep their numbers.
Result<std::string> decode_yaml(std::string_view contents);

// Whether decoded text starts as JSON does.
bool is_json(std::string_view text);

// Lines may end in LF, CRLF or CR.
std::vector<std::string_view> split_lines(std::string_view text);

// Drops white space at both ends, the invisible kinds that come with pasted text included.
std::string_view trim_blanks(std::string_view text);

// Whether a line holds nothing but separators, as a spreadsheet's empty row does.
bool is_blank_row(std::string_view line);

// The fields, at least one, trimmed and without their CSV quotes.
std::vector<std::string> split_fields(std::string_view line, char separator);

}  // namespace edgewise
