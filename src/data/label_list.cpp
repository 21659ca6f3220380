// Lists come from shell loops, scripts and spreadsheets, and names may hold spaces and commas. So no
// separator is assumed: a line is read in the way that leaves an image's name and then a whole number. Any
// other layout needs a header, since a number before the name is as often a row number as a class.
#include "data/label_list.h"

#include <algorithm>
#include <charconv>
#include <optional>
#include <unordered_map>

#include "data/text_file.h"
#include "data/wrong_file.h"

namespace edgewise {
namespace {

constexpr std::string_view kImageExtensions[] = {".jpg", ".jpeg", ".png",  ".bmp",  ".gif", ".pgm",
                                                 ".ppm", ".tif",  ".tiff", ".webp", ".heic"};
constexpr std::string_view kListSeparators = "\t;,|";
constexpr std::string_view kLabelHeadings[] = {"label", "class", "target", "class_id", "class_index"};
constexpr size_t kMaxListLine = 8192;  // twice the longest path

std::string ascii_lower(std::string_view text) {
  std::string lower(text);
  for (char& c : lower) c = c >= 'A' && c <= 'Z' ? c - 'A' + 'a' : c;
  return lower;
}

bool mentions_image(std::string_view line) {
  const std::string lower = ascii_lower(line);
  return std::any_of(std::begin(kImageExtensions), std::end(kImageExtensions),
                     [&](std::string_view extension) { return lower.find(extension) != std::string::npos; });
}

// "7", or "7.0" from a column of floats. "7.000" could be seven thousand.
std::optional<int64_t> parse_class_index(std::string_view text) {
  int32_t value = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  const std::string_view rest = text.substr(end - text.data());
  if (error != std::errc() || value < 0 || !(rest.empty() || rest == ".0" || rest == ".00"))
    return std::nullopt;
  return value;
}

// The table that a header announces.
struct ListColumns {
  char separator;
  size_t count, label;
};

std::optional<ListColumns> parse_list_header(std::string_view line) {
  const auto is_label = [](std::string_view heading) {
    return std::count(std::begin(kLabelHeadings), std::end(kLabelHeadings), heading) > 0;
  };
  for (const char separator : kListSeparators) {
    const std::vector<std::string> headings = split_fields(ascii_lower(line), separator);
    if (std::count_if(headings.begin(), headings.end(), is_label) != 1) continue;
    const size_t label = std::find_if(headings.begin(), headings.end(), is_label) - headings.begin();
    return ListColumns{separator, headings.size(), label};
  }
  return std::nullopt;
}

class LabelListParser {
 public:
  explicit LabelListParser(Path folder) : folder_(std::move(folder)) {}

  Result<void> read_line(std::string_view untrimmed, int64_t number) {
    const std::string_view line = trim_blanks(untrimmed);
    if (line.size() > kMaxListLine) return malformed(line);
    if (line.find_first_not_of("\t;,|\" ") == std::string_view::npos) return {};
    std::optional<ListedImage> image = parse_by_header(untrimmed);
    if (!image) image = parse_row(line);
    if (line.starts_with('#') && !(image && exists(image->name))) return {};
    if (image) return add(std::move(*image), number);

    // Titles and a header come first. Lists that were joined repeat the header.
    if (mentions_image(line) || (!images_.empty() && line != header_)) return malformed(line);
    header_ = line;
    columns_ = parse_list_header(untrimmed);
    return {};
  }

  Result<std::vector<ListedImage>> finish() {
    if (images_.empty()) return invalid("no line names an image file").hint(kLineRemedy);
    if (std::none_of(images_.begin(), images_.end(), [&](const auto& image) { return exists(image.name); })) {
      return invalid("none of its images was found; the first would be {}",
                     (folder_ / images_[0].name).string())
          .hint("give the images' folder as the data, and this list as --labels");
    }
    return std::move(images_);
  }

 private:
  static constexpr std::string_view kLineRemedy =
      "write a file name and a class index, as in `cat.jpg 3`, or head the class indices' column `label`";

  static Error malformed(std::string_view line) {
    return invalid("cannot read '{}' as one image and one class index", line.substr(0, 120))
        .hint(kLineRemedy);
  }

  bool exists(const std::string& name) const {
    std::error_code missing;
    return std::filesystem::is_regular_file(folder_ / name, missing);
  }

  // A missing image still counts as a name, so that it is reported later as a skipped sample.
  std::optional<ListedImage> as_image(std::string name, std::optional<int64_t> label) const {
    if (!label) return std::nullopt;
    if (name.find('\\') != std::string::npos && !exists(name))
      std::replace(name.begin(), name.end(), '\\', '/');
    if (!has_image_extension(name) && !exists(name)) return std::nullopt;
    return ListedImage{std::move(name), *label};
  }

  std::optional<ListedImage> parse_by_header(std::string_view line) const {
    if (!columns_) return std::nullopt;
    const std::vector<std::string> fields = split_fields(line, columns_->separator);
    if (fields.size() != columns_->count) return std::nullopt;
    if (std::count_if(fields.begin(), fields.end(), has_image_extension) != 1) return std::nullopt;
    return as_image(*std::find_if(fields.begin(), fields.end(), has_image_extension),
                    parse_class_index(fields[columns_->label]));
  }

  std::optional<ListedImage> parse_pair(std::string_view line, char separator) const {
    std::vector<std::string> fields = split_fields(line, separator);
    // In a wider table, an empty label must not let another column's number take its place.
    if (!columns_ || columns_->count <= 2) std::erase(fields, "");
    if (fields.size() != 2) return std::nullopt;
    return as_image(fields[0], parse_class_index(fields[1]));
  }

  std::optional<ListedImage> parse_row(std::string_view line) const {
    for (const char separator : kListSeparators) {
      if (auto image = parse_pair(line, separator)) return image;
    }
    // The name may hold the separator, unquoted. Spaces are usual there; for the rest, the file is the proof.
    for (const char separator : {' ', ',', ';'}) {
      const size_t gap = line.rfind(separator);
      if (gap == std::string_view::npos) continue;
      std::optional<ListedImage> image = parse_pair(std::string(line).replace(gap, 1, "\n"), '\n');
      if (image && (separator == ' ' || exists(image->name))) return image;
    }
    // A name alone. "3,cat.jpg" ends as one too, and is not.
    std::optional<ListedImage> image = as_image(split_fields(line, '\n')[0], ListedImage::kNoLabel);
    if (image && line.find_first_of("\t;,| ") != std::string_view::npos && !exists(image->name))
      return std::nullopt;
    return image;
  }

  Result<void> add(ListedImage image, int64_t line) {
    const auto labelled = [](const ListedImage& listed) { return listed.label != ListedImage::kNoLabel; };
    if (!images_.empty() && labelled(image) != labelled(images_[0])) {
      return invalid("'{}' has {} class index, unlike '{}' on line {}", image.name,
                     labelled(image) ? "a" : "no", images_[0].name, seen_.at(images_[0].name).line)
          .hint(kLineRemedy);
    }
    const Mention& first = seen_.try_emplace(image.name, Mention{line, image.label}).first->second;
    if (first.label != image.label) {
      return invalid("'{}' has class {} here and {} on line {}", image.name, image.label, first.label,
                     first.line)
          .hint("keep one of the two");
    }
    images_.push_back(std::move(image));
    return {};
  }

  struct Mention {
    int64_t line, label;
  };

  Path folder_;
  std::string header_;
  std::optional<ListColumns> columns_;
  std::vector<ListedImage> images_;
  std::unordered_map<std::string, Mention> seen_;
};

}  // namespace

bool has_image_extension(std::string_view name) {
  const size_t dot = name.rfind('.');
  if (dot == std::string_view::npos) return false;
  return std::count(std::begin(kImageExtensions), std::end(kImageExtensions), ascii_lower(name.substr(dot))) >
         0;
}

Result<std::vector<ListedImage>> parse_label_list(std::string_view contents, const Path& folder) {
  if (auto error = diagnose_wrong_file(contents)) return *error;
  const std::string text = EW_TRY(decode_text(contents));
  LabelListParser parser(folder);
  int64_t number = 0;
  for (const std::string_view line : split_lines(text)) {
    ++number;
    EW_TRY(parser.read_line(line, number).within("line {}", number));
  }
  return parser.finish();
}

}  // namespace edgewise
