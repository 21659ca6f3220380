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

Result<Sample> parse_sample(const FileBytes& file, std::string_view path, const DataSource& source) {
  if (!holds_arrays(file) && !is_raw_name(path)) return Sample(EW_TRY(decode_image(file.bytes())));
  const ArrayRows rows = holds_arrays(file)
                             ? EW_TRY(ArrayRows::of(EW_TRY(read_arrays(file)), source))
                             : ArrayRows::of_bytes(file, EW_TRY(count_raw_samples(file, source.inputs)));
  if (rows.size == 1) return rows.load(0);
  return invalid("holds {} samples", rows.size).hint("name this file itself as the data");
}

Result<Sample> read_sample(const SampleFiles& files, int64_t index, const DataSource& source) {
  const std::string path = files.name(index);
  return parse_sample(EW_TRY(files.open(index)), path, source).within("{}", path);
}

// The first file that can be read says whether arrays are images.
Result<bool> are_image_files(const SampleFiles& files, const DataSource& source) {
  constexpr int64_t kTries = 8;
  if (!is_tensor_name(files.names[0])) return true;
  for (int64_t index = 0; index < std::min<int64_t>(std::ssize(files.names), kTries); ++index) {
    if (const Result<Sample> sample = read_sample(files, index, source); sample.ok())
      return std::holds_alternative<Image>(*sample);
  }
  return read_sample(files, 0, source).error();
}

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

Opened open_sample_files(const DataSource& source, SampleFiles found) {
  const bool are_images = EW_TRY(are_image_files(found, source));
  Dataset dataset{std::ssize(found.names), are_images};
  dataset.ground_truth = std::move(found.ground_truth);
  dataset.warnings = std::move(found.warnings);
  const auto files = std::make_shared<const SampleFiles>(std::move(found));
  dataset.name = [files](int64_t index) { return files->name(index); };
  dataset.load = [files, source, are_images](int64_t index) -> Result<Sample> {
    Sample sample = EW_TRY(read_sample(*files, index, source));
    if (std::holds_alternative<Image>(sample) == are_images) return sample;
    return invalid("{}: is not {}, as the others are", files->name(index),
                   are_images ? "an image" : "a tensor");
  };
  dataset.stored_hash = [files](int64_t index) {
    const Result<FileBytes> file = files->open(index);
    return file.ok() ? XXH3_64bits(file->bytes().data(), file->bytes().size()) : 0;
  };
  dataset.files = [files] {
    std::vector<Path> paths = files->label_files;
    for (const std::string& name : files->names) paths.push_back(files->folder / name);
    return paths;
  };
  return dataset;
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
