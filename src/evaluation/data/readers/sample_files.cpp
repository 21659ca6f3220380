#include "evaluation/data/readers/sample_files.h"

#include <xxhash.h>

#include <algorithm>

#include "base/text.h"
#include "host/image/codecs.h"

namespace edgewise {
namespace {

constexpr std::string_view kImageExtensions[] = {".jpg", ".jpeg", ".png", ".bmp",  ".pbm",  ".pgm", ".ppm",
                                                 ".pnm", ".gif",  ".tif", ".tiff", ".webp", ".heic"};
constexpr std::string_view kRawExtensions[] = {".bin", ".raw"}, kArrayExtensions[] = {".npy", ".npz"};

bool ends_with_any(std::string_view name, std::span<const std::string_view> extensions) {
  const size_t dot = name.rfind('.');
  return dot != std::string_view::npos && std::ranges::count(extensions, lower_case(name.substr(dot))) > 0;
}

bool is_tensor_name(std::string_view name) {
  return is_raw_name(name) || ends_with_any(name, kArrayExtensions);
}

class SampleFiles final : public Dataset {
 public:
  SampleFiles(DataSource source, Path folder, std::vector<std::string> names, std::vector<Path> label_files,
              SampleContents contents)
      : source_(std::move(source)),
        folder_(std::move(folder)),
        names_(std::move(names)),
        label_files_(std::move(label_files)),
        contents_(std::move(contents)) {}

  // The first file that can be read says whether arrays are images.
  Result<void> detect_kind() {
    if (!is_tensor_name(names_[0])) return {};
    constexpr int64_t kTries = 8;
    for (int64_t index = 0; index < std::min(size(), kTries); ++index) {
      const Result<Sample> sample = read(index);
      if (!sample.ok()) continue;
      holds_images_ = std::holds_alternative<Image>(*sample);
      return {};
    }
    return read(0).error();
  }

  int64_t size() const override { return std::ssize(names_); }
  bool holds_images() const override { return holds_images_; }
  std::string name(int64_t index) const override { return (folder_ / names_[index]).string(); }

  Result<Sample> load(int64_t index) const override {
    Sample sample = EW_TRY(read(index));
    if (std::holds_alternative<Image>(sample) == holds_images_) return sample;
    return invalid("{}: is not {}, as the others are", name(index), holds_images_ ? "an image" : "a tensor");
  }

  uint64_t stored_hash(int64_t index) const override {
    const Result<FileBytes> file = open(index);
    return file.ok() ? XXH3_64bits(file->bytes().data(), file->bytes().size()) : 0;
  }

  std::vector<Path> files() const override {
    std::vector<Path> paths = label_files_;
    std::erase(paths, Path());
    for (const std::string& name : names_) paths.push_back(folder_ / name);
    return paths;
  }

 private:
  Result<Sample> read(int64_t index) const {
    const std::string path = name(index);
    return parse(EW_TRY(open(index)), path).within("{}", path);
  }

  Result<FileBytes> open(int64_t index) const {
    return contents_ ? contents_(index) : FileBytes::open(name(index));
  }

  Result<Sample> parse(const FileBytes& file, std::string_view path) const {
    const auto not_one = [](int64_t count) {
      return invalid("holds {} samples", count).hint("name this file itself as the data");
    };
    if (holds_arrays(file)) {
      const ArrayRows rows = EW_TRY(ArrayRows::of(EW_TRY(read_arrays(file)), source_));
      return rows.size() == 1 ? rows.load(0) : not_one(rows.size());
    }
    if (!is_raw_name(path)) return Sample(EW_TRY(decode_image(file.bytes())));
    const int64_t count = EW_TRY(count_raw_samples(file, source_.inputs));
    if (count != 1) return not_one(count);
    return Sample(Bytes(file.bytes().begin(), file.bytes().end()));
  }

  DataSource source_;
  Path folder_;
  std::vector<std::string> names_;
  std::vector<Path> label_files_;
  SampleContents contents_;
  bool holds_images_ = true;
};

bool is_image_without_extension(const Path& path) {
  if (extension_of(path) == ".txt") return false;  // there may be one for each image
  const Result<FileBytes> file = FileBytes::open(path);
  return file.ok() && is_image_file(file->bytes());
}

// A strict walk ends with an error at a folder that cannot be listed. Hidden entries are left out: macOS's
// "._cat.jpg" is no image.
Result<void> walk_folder(const Path& folder, bool is_recursive, bool is_strict,
                         const std::function<void(const Path& name)>& visit) {
  namespace fs = std::filesystem;
  constexpr int kMaxDepth = 16;
  fs::directory_options options = fs::directory_options::follow_directory_symlink;
  if (!is_strict) options |= fs::directory_options::skip_permission_denied;
  const Path root = (folder.empty() ? "." : folder) / "";
  std::error_code error, unknown;
  for (fs::recursive_directory_iterator entry(root, options, error), end; !error && entry != end;
       entry.increment(error)) {
    if (is_strict && entry.depth() > kMaxDepth)
      return invalid("{}: lies too deep, so a link may lead in a circle", entry->path().string());
    const bool is_hidden = is_hidden_name(entry->path().filename().native());
    if (is_hidden || !is_recursive || entry.depth() > kMaxDepth) entry.disable_recursion_pending();
    if (!is_hidden && !entry->is_directory(unknown))
      visit(entry->path().native().substr(root.native().size()));
  }
  if (!error) return {};
  return invalid("{}: cannot list the folder: {}", folder.string(), error.message())
      .hint("check the path and its permissions");
}

}  // namespace

bool is_hidden_name(std::string_view name) { return name.starts_with('.') || name == "__MACOSX"; }
bool is_image_name(std::string_view name) { return ends_with_any(name, kImageExtensions); }
bool is_raw_name(std::string_view name) { return ends_with_any(name, kRawExtensions); }
bool is_sample_name(std::string_view name) { return is_image_name(name) || is_tensor_name(name); }

bool mentions_sample_file(std::string_view text) {
  for (size_t dot = text.find('.'); dot != std::string_view::npos; dot = text.find('.', dot + 1)) {
    if (is_sample_name(text.substr(dot, 4)) || is_sample_name(text.substr(dot, 5))) return true;
  }
  return false;
}

void for_each_file(const Path& folder, bool is_recursive,
                   const std::function<void(const Path& name)>& visit) {
  (void)walk_folder(folder, is_recursive, /*is_strict=*/false, visit);
}

Result<std::vector<std::string>> find_sample_files(const Path& folder) {
  std::vector<std::string> images, tensors;
  EW_TRY(walk_folder(folder, /*is_recursive=*/true, /*is_strict=*/true, [&](const Path& name) {
    if (is_tensor_name(name.native())) {
      tensors.push_back(name);
    } else if (is_image_name(name.native()) || is_image_without_extension(folder / name)) {
      images.push_back(name);
    }
  }));
  if (images.empty()) images = std::move(tensors);
  if (images.empty())
    return invalid("{}: the folder holds no images or tensors", folder.string())
        .hint("for IDX data, name the file itself");
  std::ranges::sort(images);
  return images;
}

Opened open_sample_files(const DataSource& source, const Path& folder, std::vector<std::string> names,
                         std::vector<Path> label_files, SampleContents contents) {
  auto files = std::make_unique<SampleFiles>(source, folder, std::move(names), std::move(label_files),
                                             std::move(contents));
  EW_TRY(files->detect_kind());
  return Opened(std::move(files));
}

Result<int64_t> count_raw_samples(const FileBytes& file, const std::vector<Port>& inputs) {
  int64_t bytes = 0;
  for (const Port& input : inputs) bytes += input.type.bytes();
  const int64_t size = std::ssize(file.bytes());
  if (bytes > 0 && size > 0 && size % bytes == 0) return size / bytes;
  return invalid("its {} bytes are not whole samples of {} ({})", size, bytes,
                 join(inputs, [](const Port& input) { return format_type(input.type); }))
      .hint("raw tensors must have the model's type and shape; for a CIFAR batch, name the file itself");
}

}  // namespace edgewise
