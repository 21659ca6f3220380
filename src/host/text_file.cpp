#include "host/text_file.h"

#include <csv.h>
#include <iconv.h>
#include <simdjson.h>

#include <algorithm>

#include "host/wrong_file.h"

namespace edgewise {
namespace {

// Fixed rules, because statistical detectors (ICU's, uchardet) misread some short UTF-8 lists of classes.
// UTF-16 starts with a byte order mark, or with two ASCII characters.
std::string encoding_of(std::string_view text) {
  const bool is_long = text.size() >= 4;
  if (text.starts_with("\xff\xfe") || (is_long && text[0] && !text[1] && text[2] && !text[3]))
    return "UTF-16LE";
  if (text.starts_with("\xfe\xff") || (is_long && !text[0] && text[1] && !text[2] && text[3]))
    return "UTF-16BE";
  return simdjson::validate_utf8(text.data(), text.size()) ? "UTF-8" : "WINDOWS-1252";
}

}  // namespace

bool is_text_file(std::string_view contents) {
  const std::string_view start = contents.substr(0, 1 << 16);
  const auto is_binary = [](unsigned char c) { return c < '\t' || (c > '\r' && c < 0x1a); };
  return encoding_of(start).starts_with("UTF-16") || std::ranges::none_of(start, is_binary);
}

Result<std::string> decode_text(std::string_view contents) {
  const Error not_text = invalid("is not text in a known encoding").hint("save it as UTF-8 text");
  iconv_t converter = iconv_open("UTF-8", encoding_of(contents).c_str());
  if (reinterpret_cast<intptr_t>(converter) == -1) return not_text;
  std::string text(3 * contents.size(), '\0');
  char* from = const_cast<char*>(contents.data());  // iconv only reads it
  char* to = text.data();
  size_t unread = contents.size(), room = text.size();
  iconv(converter, &from, &unread, &to, &room);
  iconv_close(converter);
  text.resize(text.size() - room);
  if (unread > 0 || text.find('\0') != std::string::npos || !is_text_file(contents)) return not_text;
  if (text.starts_with("\ufeff")) text.erase(0, 3);
  return text;
}

bool is_json(std::string_view text) { return trim_blanks(text).find_first_of("[{") == 0; }

std::vector<std::string_view> split_lines(std::string_view text) {
  std::vector<std::string_view> lines;
  while (!text.empty()) {
    lines.push_back(text.substr(0, text.find_first_of("\r\n")));
    text.remove_prefix(lines.back().size());
    if (!text.empty()) text.remove_prefix(text.starts_with("\r\n") ? 2 : 1);
  }
  return lines;
}

std::string_view trim_blanks(std::string_view text) {
  // The last four: a no-break space, a zero-width space, a stray byte order mark and DOS's end of file.
  constexpr std::string_view kBlanks[] = {" ", "\t", "\n", "\r", "\u00a0", "\u200b", "\ufeff", "\x1a"};
  for (size_t before = 0; before != text.size();) {
    before = text.size();
    for (const std::string_view blank : kBlanks) {
      if (text.starts_with(blank)) text.remove_prefix(blank.size());
      if (text.ends_with(blank)) text.remove_suffix(blank.size());
    }
  }
  return text;
}

Result<std::string> decode_yaml(std::string_view contents) {
  if (auto error = diagnose_wrong_file(contents); error && !contents.empty()) return *error;
  const std::string text = EW_TRY(decode_text(contents));
  std::string yaml;
  for (std::string_view line : split_lines(text)) {
    constexpr std::string_view kNoBreakSpace = "\u00a0";
    for (size_t at = 0; (at = line.find(kNoBreakSpace)) != std::string_view::npos; line.remove_prefix(at + 2))
      yaml.append(line.substr(0, at)).append(" ");
    const std::string_view rest = trim_blanks(line);
    yaml.append(rest.empty() ? rest : line.substr(0, rest.end() - line.begin())).append("\n");
  }
  return yaml;
}

bool is_blank_row(std::string_view line) {
  return trim_blanks(line).find_first_not_of("\t;,|\" ") == std::string_view::npos;
}

std::vector<std::string> split_fields(std::string_view line, char separator) {
  using Fields = std::vector<std::string>;
  const auto add_field = [](void* text, size_t size, void* fields) {
    static_cast<Fields*>(fields)->emplace_back(trim_blanks({static_cast<const char*>(text), size}));
  };
  csv_parser parser{};
  csv_init(&parser, 0);
  csv_set_delim(&parser, separator);
  csv_set_term_func(&parser, [](unsigned char /*c*/) { return 0; });  // the line is one row
  csv_set_blk_size(&parser, line.size() + 1);                         // so it allocates once
  Fields fields;
  const bool is_whole =
      csv_parse(&parser, line.data(), line.size(), add_field, nullptr, &fields) == line.size();
  csv_fini(&parser, add_field, nullptr, &fields);
  csv_free(&parser);
  if (!is_whole) throw std::bad_alloc();  // without CSV_STRICT, nothing else can fail
  if (fields.empty()) fields.emplace_back();
  return fields;
}

}  // namespace edgewise
