#include "compiler/formats/caffe/prototxt.h"

#include <google/protobuf/io/tokenizer.h>
#include <google/protobuf/io/zero_copy_stream_impl_lite.h>

#include <algorithm>

#include "base/text.h"
#include "host/text_file.h"

namespace edgewise::caffe {

using google::protobuf::io::Tokenizer;

// Builds the tree of fields from protobuf's tokens. TextFormat::Parser would need every fork's schema.
class FieldParser : public google::protobuf::io::ErrorCollector {
 public:
  explicit FieldParser(const std::string& text)
      : stream_(text.data(), static_cast<int>(text.size())), tokens_(&stream_, this) {
    tokens_.set_comment_style(Tokenizer::SH_COMMENT_STYLE);
    tokens_.set_allow_f_after_float(true);
    tokens_.Next();
  }

  // Reads up to `closer`, which is empty for the end of the text.
  Result<void> read_fields(Field& block, std::string_view closer, int depth) {
    if (depth > kMaxDepth) return invalid("line {}: blocks nest over {} deep", line(), kMaxDepth);
    while (!error_ && !skip(closer)) {
      if (is_at(Tokenizer::TYPE_END))
        return invalid("line {}: the block '{}' is never closed", block.line_, block.name_);
      if (!is_at(Tokenizer::TYPE_IDENTIFIER) || tokens_.current().text.size() > kMaxName)
        return expected("a field's name");
      const std::string name = take();
      const bool has_colon = skip(":"), is_list = skip("[");
      for (bool more = !is_list || !skip("]"); more;) {
        EW_TRY(read_value(block.fields_.emplace_back(), name, has_colon, depth));
        more = is_list && !skip("]");
        if (more && !skip(",")) return expected("',' or ']'");
      }
      if (!skip(",")) skip(";");
    }
    return error_ ? Result<void>(*error_) : Result<void>();
  }

 private:
  static constexpr int kMaxDepth = 32, kMaxFields = 2'000'000;
  static constexpr size_t kMaxName = 64;

  Result<void> read_value(Field& field, const std::string& name, bool has_colon, int depth) {
    if (++field_count_ > kMaxFields) return invalid("the prototxt has over {} fields", kMaxFields);
    field.name_ = name;
    field.line_ = line();
    const std::string_view closer = skip("{") ? "}" : skip("<") ? ">" : "";
    field.is_block_ = !closer.empty();
    if (field.is_block_) return read_fields(field, closer, depth + 1);
    if (!has_colon) return expected(fmt::format("':' or '{{' after '{}'", name));
    if (is_at(Tokenizer::TYPE_STRING)) {
      while (is_at(Tokenizer::TYPE_STRING)) Tokenizer::ParseStringAppend(take(), &field.value_);
      return {};
    }
    if (skip("-")) field.value_ = "-";
    if (is_at(Tokenizer::TYPE_SYMBOL) || is_at(Tokenizer::TYPE_END)) return expected("a value");
    field.value_ += take();
    return {};
  }

  int line() { return tokens_.current().line + 1; }
  bool is_at(Tokenizer::TokenType type) { return tokens_.current().type == type; }
  std::string take() {
    tokens_.Next();
    return tokens_.previous().text;
  }
  bool skip(std::string_view symbol) { return tokens_.current().text == symbol && take() == symbol; }

  Error expected(std::string_view what) {
    if (error_) return *error_;
    if (is_at(Tokenizer::TYPE_END)) return invalid("line {}: expected {}, and the file ends", line(), what);
    return invalid("line {}: expected {}, found '{:.20}'", line(), what, tokens_.current().text);
  }
  void AddError(int line, int /*column*/, const std::string& message) override {
    if (!error_) error_ = invalid("line {}: {}", line + 1, message);
  }

  std::optional<Error> error_;  // the tokenizer's first
  google::protobuf::io::ArrayInputStream stream_;
  Tokenizer tokens_;
  int field_count_ = 0;
};

namespace {

bool read_number(std::string_view text, int64_t& number) {
  const bool is_negative = text.starts_with('-');
  const std::string digits(text.substr(is_negative ? 1 : 0));
  uint64_t magnitude = 0;
  if (digits.empty() || !Tokenizer::ParseInteger(digits, is_negative ? 1u << 31 : UINT32_MAX, &magnitude))
    return false;
  number = static_cast<int64_t>(magnitude) * (is_negative ? -1 : 1);
  return true;
}

bool read_number(std::string_view text, float& number) {
  if (!text.ends_with("inf") && (text.ends_with('f') || text.ends_with('F'))) text.remove_suffix(1);
  const std::optional<float> parsed = parse_number<float>(text);
  number = parsed.value_or(0);
  return parsed.has_value();
}

}  // namespace

Result<Field> Field::parse(std::string_view contents) {
  constexpr size_t kMaxBytes = size_t{16} << 20;
  if (contents.size() > kMaxBytes)
    return invalid("the prototxt is over the limit of {} MiB", kMaxBytes >> 20);
  // Text that was pasted from a page brings invisible blanks and code fences along.
  std::string decoded = EW_TRY(decode_text(contents)), text;
  for (const std::string_view blank : {"\u00a0", "\u200b", "\ufeff"}) {
    for (size_t at = 0; (at = decoded.find(blank, at)) != std::string::npos;)
      decoded.replace(at, blank.size(), blank.size(), ' ');
  }
  for (const std::string_view line : split_lines(decoded))
    text.append(line.find("```") == line.find_first_not_of(" \t") ? "" : line).append("\n");
  Field root;
  EW_TRY(FieldParser(text).read_fields(root, "", 0));
  return root;
}

bool Field::has(std::string_view name) const {
  return std::ranges::any_of(fields_, [&](const Field& field) { return field.name_ == name; });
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
    if (Number value = 0; read_number(field->value_, value)) {
      values.push_back(value);
    } else {
      field->fault_ =
          std::is_integral_v<Number> ? "must be a whole number within 32 bits" : "must be a number";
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
    if (std::ranges::find(names, field.name_) != names.end()) field.use_ = Use::kIgnored;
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
