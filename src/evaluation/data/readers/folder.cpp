// Files of one sample each, labelled by a list, by their folders, by their names, or not at all.
#include <algorithm>
#include <set>

#include "evaluation/data/readers/label_list.h"
#include "evaluation/data/readers/sample_files.h"
#include "evaluation/data/readers/unmatched.h"
#include "host/text_file.h"

namespace edgewise {
namespace {

using Names = std::vector<std::string>;

Opened open_listed(const OpenedSource& source, const Path& folder, const Path& list_path) {
  const auto parse = [&](std::string_view text) { return parse_label_list(text, folder); };
  LabelList list = EW_TRY(parse_file(list_path, parse).about(source.labels_option));
  SampleFiles files{folder, std::move(list.files), {list_path}};
  if (source.wants_labels && list.labels.size() > 0) {
    files.warnings = compare_with_folder(
        files.names, folder, source.is_folder ? Search::kWholeFolder : Search::kBesideListed, list_path);
    files.ground_truth = EW_TRY(
        list.labels.resolve(source.classes).within("{}", list_path.string()).about(source.labels_option));
  }
  return open_sample_files(source, std::move(files));
}

std::set<std::string> subfolders_of(const Path& folder) {
  std::set<std::string> names;
  for (const std::string& name : names_in_folder(folder)) {
    if (!is_hidden_name(name) && is_folder(folder / name)) names.insert(name);
  }
  return names;
}

// Whether a label file names the samples' files. A table that leaves out their extensions has two columns.
bool names_files(const Path& labels) {
  const Result<FileBytes> file = FileBytes::open(labels);
  const Result<std::string> text = file.ok() ? decode_text(file->text()) : file.error();
  if (!text.ok()) return ArrayPath::of(labels).key.empty() && !(file.ok() && holds_arrays(*file));
  const std::vector<std::string_view> lines = split_lines(trim_blanks(*text));
  return lines.empty() || mentions_sample_file(*text) ||
         lines.back().find_first_of(ListColumns::kSeparators) != std::string_view::npos ||
         (lines.back().find(' ') != std::string_view::npos &&
          parse_class_index(lines.back().substr(lines.back().rfind(' ') + 1)));
}

// What stands before the first, or after the last, of the marks that divide a file's name.
std::string part_of_name(const std::string& file, bool is_first) {
  const std::string stem = Path(file).stem();
  constexpr std::string_view kMarks = "_-. ";
  const size_t mark = is_first ? stem.find_first_of(kMarks) : stem.find_last_of(kMarks);
  return mark == std::string::npos ? "" : is_first ? stem.substr(0, mark) : stem.substr(mark + 1);
}

Result<LabelTexts> labels_in_names(const Names& files, const std::string& place) {
  LabelTexts labels;
  for (const std::string& file : files) {
    const std::string label = part_of_name(file, place == "first");
    if (!is_label(label))
      return invalid("the name '{}' holds no label", file).hint("name files as in 12_3.jpg");
    labels.add(label);
  }
  return labels;
}

// Where every name is two numbers, as in 12_3.jpg, one counts the files and the other, which repeats, is the
// class.
Result<std::string> label_position_in_names(const Names& files) {
  std::set<std::string> firsts, lasts;
  for (const std::string& file : files) {
    const std::string first = part_of_name(file, true), last = part_of_name(file, false);
    if (!parse_class_index(first) || !parse_class_index(last) ||
        Path(file).stem() != fmt::format("{}_{}", first, last))
      return std::string();
    firsts.insert(first);
    lasts.insert(last);
  }
  if ((firsts.size() == files.size()) != (lasts.size() == files.size()))
    return std::string(firsts.size() == files.size() ? "last" : "first");
  return invalid("either number in a name such as '{}' could be the class", files[0])
      .hint("say which with --label-in-name first or last, or give --no-labels");
}

// A folder without samples still counts, or the classes after it would be misnumbered.
Result<GroundTruth> labels_of_folders(const Names& files, const OpenedSource& source, Names& warnings) {
  LabelTexts labels;
  std::set<std::string> empty = subfolders_of(source.path);
  for (const std::string& name : empty) labels.declare(name);
  for (const std::string& file : files) {
    const size_t slash = file.find('/');
    if (slash == std::string::npos)
      return invalid("'{}' lies beside the classes' folders, so its class is unknown", file)
          .hint("move it, or give --labels or --no-labels");
    labels.add(file.substr(0, slash));
    empty.erase(file.substr(0, slash));
  }
  NameCounter without_samples;
  for (const std::string& name : empty) without_samples.add(name);
  without_samples.warn(warnings, "class folder holds no sample", "class folders hold no sample");
  GroundTruth ground_truth = EW_TRY(labels.resolve(source.classes));
  if (ground_truth.names.empty()) ground_truth.are_labels_names = true;
  return ground_truth;
}

// Labels without file names are matched to the sorted files. Some programs sort 10.png before 2.png, and some
// after.
Result<GroundTruth> labels_by_position(const Names& files, const OpenedSource& source) {
  const auto turn = std::ranges::is_sorted_until(files, is_before_in_natural_order);
  if (turn == files.end()) return read_labels_in_order(source, std::ssize(files));
  return invalid("{}: names no files, so it is not known whether '{}' comes before '{}'",
                 source.labels.string(), turn[-1], *turn)
      .hint("put each file's name before its label")
      .about("labels");
}

// The ground truth is empty where nothing suggests labels.
Result<GroundTruth> labels_without_list(const Names& files, const OpenedSource& source, Names& warnings) {
  if (!source.label_in_name.empty())
    return EW_TRY(labels_in_names(files, source.label_in_name).about("label-in-name"))
        .resolve(source.classes);
  const auto top_folder = [](const std::string& file) { return file.substr(0, file.find('/') + 1); };
  const bool has_several = std::ranges::any_of(
      files, [&](const std::string& file) { return top_folder(file) != top_folder(files[0]); });
  if (has_several || (!top_folder(files[0]).empty() && !source.classes_file.empty()))
    return labels_of_folders(files, source, warnings);
  const std::string place = EW_TRY(label_position_in_names(files));
  return place.empty() ? Result(GroundTruth{})
                       : EW_TRY(labels_in_names(files, place)).resolve(source.classes);
}

// Some tools leave the classes' names in a labels.txt beside their folders.
std::optional<ClassList> list_of_folders(const Path& file) {
  const std::set<std::string> folders = subfolders_of(file.parent_path());
  if (folders.empty()) return std::nullopt;
  const Result<ClassList> classes = ClassList::read(file);
  const auto is_listed = [&](const std::string& folder) {
    return classes.ok() && classes->index_of(folder).ok();
  };
  return std::ranges::count_if(folders, is_listed) > 1 ? std::optional(*classes) : std::nullopt;
}

}  // namespace

Opened open_folder(const OpenedSource& given) {
  OpenedSource source = given;
  for (const char* name : {"labels.txt", "labels.csv"}) {
    if (!source.labels.empty() || !source.label_in_name.empty() || !is_file(source.path / name)) continue;
    if (const std::optional<ClassList> classes = list_of_folders(source.path / name)) {
      if (source.classes.empty()) source.classes = *classes;
    } else if (names_files(source.path / name)) {
      source.labels = source.path / name;
    }
  }
  if (!source.labels.empty() && names_files(source.labels))
    return open_listed(source, source.path, source.labels);
  auto names = EW_TRY(find_sample_files(source.path));
  SampleFiles files{source.path, std::move(names), {source.labels}};
  std::erase_if(files.names, [&](const std::string& file) { return source.path / file == source.labels; });
  if (files.names.empty()) return invalid("{}: the folder holds no samples", source.path.string());
  if (source.wants_labels) {
    files.ground_truth = EW_TRY(
        source.labels.empty()
            ? labels_without_list(files.names, source, files.warnings).within("{}", source.path.string())
            : labels_by_position(files.names, source));
  }
  return open_sample_files(source, std::move(files));
}

bool is_sample_list(const OpenedSource& source) {
  return !source.file.text().empty() && is_text_file(source.file.text());
}

Opened open_sample_list(const OpenedSource& source) {
  return open_listed(source, source.path.parent_path(), source.path);
}

}  // namespace edgewise
