#include "host/text_file.h"

#include <iconv.h>

#include <algorithm>
#include <optional>

namespace edgewise {
namespace {

std::optional<std::string> to_utf8(std::string_view text, const char* encoding) {
  iconv_t converter = iconv_open("UTF-8", encoding);
  if (reinterpret_cast<intptr_t>(converter) == -1) return std::nullopt;
  std::string result(3 * text.size(), '\0');
  char* from = const_cast<char*>(text.data());  // iconv only reads it
  char* to = result.data();
  size_t unread = text.size(), room = result.size();
  const bool converted = iconv(converter, &from, &unread, &to, &room) != static_cast<size_t>(-1);
  iconv_close(converter);
  if (!converted) return std::nullopt;
  result.resize(result.size() - room);
  return result;
}

// Null for anything but UTF-16. Without a byte order mark, two ASCII characters at the start give it away.
const char* utf16_encoding(std::string_view text) {
  if (text.starts_with("\xff\xfe")) return "UTF-16LE";
  if (text.starts_with("\xfe\xff")) return "UTF-16BE";
  if (text.size() < 4) return nullptr;
  if (text[0] && !text[1] && text[2] && !text[3]) return "UTF-16LE";
  if (!text[0] && text[1] && !text[2] && text[3]) return "UTF-16BE";
  return nullptr;
}

}  // namespace

bool is_text_file(std::string_view contents) {
  const std::string_view start = contents.substr(0, 1 << 16);
  const auto is_binary = [](unsigned char c) { return c < '\t' || (c > '\r' && c < 0x1a); };
  return utf16_encoding(start) || std::none_of(start.begin(), start.end(), is_binary);
}

Result<std::string> decode_text(std::string_view contents) {
  const char* wide = utf16_encoding(contents);
  std::optional<std::string> text = to_utf8(contents, wide ? wide : "UTF-8");
  if (!text && !wide) text = to_utf8(contents, "WINDOWS-1252");
  if (!text || text->find('\0') != std::string::npos || !is_text_file(contents)) {
    return invalid("is not text in a known encoding").hint("save it as UTF-8 text");
  }
  if (text->starts_with("\ufeff")) text->erase(0, 3);
  return std::move(*text);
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
  const std::string text = EW_TRY(decode_text(contents));
  std::string yaml;
  for (std::string_view line : split_lines(text)) {
    if (line.starts_with("```")) line = {};  // a code fence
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
  std::vector<std::string> fields(1);
  bool quoted = false;
  for (size_t i = 0; i < line.size(); ++i) {
    if (quoted && line.substr(i).starts_with("\"\"")) {
      fields.back() += line[i++];
    } else if (line[i] == '"') {
      quoted = !quoted;
    } else if (line[i] == separator && !quoted) {
      fields.emplace_back();
    } else {
      fields.back() += line[i];
    }
  }
  for (std::string& field : fields) field = std::string(trim_blanks(field));
  return fields;
}

}  // namespace edgewise
