#include "compiler/formats/caffe/prototxt.h"

#include <google/protobuf/io/tokenizer.h>

#include <algorithm>
#include <cctype>
#include <charconv>

namespace edgewise::caffe {

class FieldParser {
 public:
  explicit FieldParser(std::string_view text) : rest_(text) {}

  // Up to `closer`, or to the end of the text where that is 0.
  Result<void> read_fields(Field& block, char closer, int depth) {
    if (depth > kDeepest) return invalid("line {}: blocks nest over {} deep", line_, kDeepest);
    while (closer ? !skip(closer) : has_more()) {
      if (!has_more()) return invalid("line {}: the block '{}' is never closed", block.line_, block.name_);
      const std::string name = EW_TRY(read_word("a field's name"));
      const bool has_colon = skip(':'), is_list = skip('[');
      for (bool more = !is_list || !skip(']'); more;) {
        EW_TRY(read_value(block.fields_.emplace_back(), name, has_colon, depth));
        more = is_list && !skip(']');
        if (more && !skip(',')) return expected("',' or ']'");
      }
      if (!skip(',')) skip(';');
    }
    return {};
  }

 private:
  static constexpr int kDeepest = 32;
  static constexpr size_t kLongestWord = 64;
  static constexpr int64_t kMostFields = 2'000'000;
  static constexpr std::string_view kWideBlanks[] = {"\u00a0", "\u200b", "\ufeff"};

  Result<void> read_value(Field& field, const std::string& name, bool has_colon, int depth) {
    if (++field_count_ > kMostFields) return invalid("it has over {} fields", kMostFields);
    field.name_ = name;
    field.line_ = line_;
    const char closer = skip('{') ? '}' : skip('<') ? '>' : '\0';
    field.is_block_ = closer != '\0';
    if (field.is_block_) return read_fields(field, closer, depth + 1);
    if (!has_colon) return expected(fmt::format("':' or '{{' after '{}'", name));
    if (!is_at_quote()) {
      field.value_ = EW_TRY(read_word("a value"));
      return {};
    }
    while (is_at_quote()) EW_TRY(read_quoted(field.value_));  // neighbours join, as in C
    return {};
  }

  Result<std::string> read_word(std::string_view what) {
    const auto is_part = [](unsigned char c) {
      return std::isalnum(c) || c == '_' || c == '.' || c == '-' || c == '+';
    };
    const size_t length = std::find_if_not(rest_.begin(), rest_.end(), is_part) - rest_.begin();
    if (length == 0 || length > kLongestWord) return expected(what);
    return take(length);
  }

  Result<void> read_quoted(std::string& value) {
    size_t end = 1;
    while (end < rest_.size() && rest_[end] != rest_[0] && rest_[end] != '\n')
      end += rest_[end] == '\\' ? 2 : 1;
    if (end >= rest_.size() || rest_[end] == '\n') return invalid("line {}: a string is never closed", line_);
    google::protobuf::io::Tokenizer::ParseStringAppend(take(end + 1), &value);
    return {};
  }

  // Passes blanks and comments, and what comes along when text is pasted: a code fence, a no-break space, a
  // zero-width space or a byte order mark.
  bool has_more() {
    for (bool is_comment = false; !rest_.empty(); rest_.remove_prefix(1)) {
      const auto c = static_cast<unsigned char>(rest_[0]);
      is_comment = c == '#' || rest_.starts_with("```") || (is_comment && c != '\n' && c != '\r');
      line_ += c == '\n' || (c == '\r' && !rest_.starts_with("\r\n"));
      if (is_comment || std::isspace(c)) continue;
      const auto* blank = std::find_if(std::begin(kWideBlanks), std::end(kWideBlanks),
                                       [&](std::string_view wide) { return rest_.starts_with(wide); });
      if (blank == std::end(kWideBlanks)) return true;
      rest_.remove_prefix(blank->size() - 1);
    }
    return false;
  }

  bool skip(char symbol) {
    if (!has_more() || rest_[0] != symbol) return false;
    rest_.remove_prefix(1);
    return true;
  }

  bool is_at_quote() { return has_more() && (rest_[0] == '"' || rest_[0] == '\''); }

  std::string take(size_t length) {
    std::string taken(rest_.substr(0, length));
    rest_.remove_prefix(length);
    return taken;
  }

  Error expected(std::string_view what) const {
    if (rest_.empty()) return invalid("line {}: expected {}, and the file ends", line_, what);
    return invalid("line {}: expected {}, found '{}'", line_, what,
                   rest_.substr(0, std::min<size_t>(rest_.find_first_of("\r\n"), 20)));
  }

  std::string_view rest_;
  int64_t line_ = 1, field_count_ = 0;
};

namespace {

bool parse_number(std::string_view text, int64_t& number) {
  const auto [end, error] = std::from_chars(text.begin(), text.end(), number);
  // Caffe's fields have 32 bits, and to protobuf a leading zero means octal.
  const bool is_octal = number > 7 && text[0] == '0';
  return error == std::errc() && end == text.end() && !is_octal && number >= INT32_MIN &&
         number <= UINT32_MAX;
}

bool parse_number(std::string_view text, float& number) {
  if (text != "inf" && text != "-inf" && (text.ends_with('f') || text.ends_with('F'))) text.remove_suffix(1);
  const auto [end, error] = std::from_chars(text.begin(), text.end(), number);
  return error == std::errc() && end == text.end();
}

}  // namespace

Result<Field> Field::parse(std::string_view text) {
  constexpr size_t kLongestText = size_t{16} << 20;
  if (text.size() > kLongestText)
    return invalid("it is over the limit of {} MiB for a prototxt", kLongestText >> 20);
  if (text.starts_with("\xff\xfe") || text.starts_with("\xfe\xff"))
    return invalid("it is UTF-16 text").hint("save it as UTF-8");
  Field root;
  EW_TRY(FieldParser(text).read_fields(root, '\0', 0));
  return root;
}

bool Field::has(std::string_view name) const {
  return std::any_of(fields_.begin(), fields_.end(), [&](const Field& field) { return field.name_ == name; });
}

std::vector<const Field*> Field::find(std::string_view name, bool is_block, Count count) const {
  std::vector<const Field*> found;
  for (const Field& field : fields_) {
    if (field.name_ != name) continue;
    field.use_ = Use::kRead;
    if (field.is_block_ != is_block) {
      field.fault_ = is_block ? "must be a block in braces" : "cannot be a block";
    } else if (count == Count::kOne && !found.empty()) {
      field.fault_ = "is given twice";
    } else {
      found.push_back(&field);
    }
  }
  return found;
}

template <class Number>
std::vector<Number> Field::numbers(std::string_view name, Count count) const {
  std::vector<Number> values;
  for (const Field* field : find(name, false, count)) {
    if (Number value = 0; parse_number(field->value_, value)) {
      values.push_back(value);
    } else {
      field->fault_ =
          std::is_integral_v<Number> ? "must be a whole decimal number within 32 bits" : "must be a number";
    }
  }
  return values;
}

const Field& Field::block(std::string_view name) const {
  static const Field empty;
  const std::vector<const Field*> found = find(name, true, Count::kOne);
  return found.empty() ? empty : *found[0];
}

std::vector<const Field*> Field::blocks(std::string_view name) const {
  return find(name, true, Count::kMany);
}

std::string Field::text(std::string_view name, std::string_view fallback) const {
  const std::vector<const Field*> found = find(name, false, Count::kOne);
  return found.empty() ? std::string(fallback) : found[0]->value_;
}

std::vector<std::string> Field::texts(std::string_view name) const {
  std::vector<std::string> values;
  for (const Field* field : find(name, false, Count::kMany)) values.push_back(field->value_);
  return values;
}

int64_t Field::integer(std::string_view name, int64_t fallback) const {
  const Shape values = numbers<int64_t>(name, Count::kOne);
  return values.empty() ? fallback : values[0];
}

Shape Field::integers(std::string_view name) const { return numbers<int64_t>(name, Count::kMany); }

float Field::real(std::string_view name, float fallback) const {
  const std::vector<float> values = numbers<float>(name, Count::kOne);
  return values.empty() ? fallback : values[0];
}

std::vector<float> Field::reals(std::string_view name) const { return numbers<float>(name, Count::kMany); }

bool Field::flag(std::string_view name, bool fallback) const {
  for (const Field* field : find(name, false, Count::kOne)) {
    const std::string& value = field->value_;
    if (value == "true" || value == "True" || value == "t" || value == "1") return true;
    if (value == "false" || value == "False" || value == "f" || value == "0") return false;
    field->fault_ = "must be true or false";
  }
  return fallback;
}

int64_t Field::choice(std::string_view name, std::initializer_list<std::string_view> names) const {
  for (const Field* field : find(name, false, Count::kOne)) {
    for (int64_t i = 0; i < std::ssize(names); ++i) {
      if (field->value_ == names.begin()[i] || field->value_ == std::to_string(i)) return i;
    }
    field->use_ = Use::kUnread;  // which check() reports as not supported
  }
  return -1;
}

void Field::ignore(std::initializer_list<std::string_view> names) const {
  for (const Field& field : fields_) {
    if (std::find(names.begin(), names.end(), field.name_) != names.end()) field.use_ = Use::kIgnored;
  }
}

Result<void> Field::check() const {
  for (const Field& field : fields_) {
    if (!field.fault_.empty()) return invalid("line {}: '{}' {}", field.line_, field.name_, field.fault_);
    if (field.use_ == Use::kUnread) {
      return unsupported("line {}: '{}{}{}' is not supported", field.line_, field.name_,
                         field.is_block_ ? "" : ": ", field.value_);
    }
    if (field.use_ == Use::kRead) EW_TRY(field.check());
  }
  return {};
}

}  // namespace edgewise::caffe
