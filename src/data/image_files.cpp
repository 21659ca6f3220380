// Images in files of their own: a folder, a label list, or both. Only names and labels are held in memory.
#include <algorithm>

#include "data/codecs.h"
#include "data/label_list.h"
#include "data/readers.h"
#include "data/text_file.h"

namespace edgewise {
namespace {

class ImageFiles final : public Dataset {
 public:
  // `list` is empty where there is none.
  ImageFiles(Path folder, Path list, std::vector<ListedImage> images)
      : folder_(std::move(folder)), list_(std::move(list)), images_(std::move(images)) {}

  int64_t size() const override { return std::ssize(images_); }
  bool labelled() const override { return images_[0].label != ListedImage::kNoLabel; }
  int64_t label(int64_t index) const override { return images_[index].label; }
  std::string name(int64_t index) const override { return (folder_ / images_[index].name).string(); }

  Result<Image> load(int64_t index) const override {
    const std::string path = name(index);
    const FileBytes file = EW_TRY(FileBytes::open(path));
    return decode_image(file.bytes()).within("{}", path);
  }

  std::vector<Path> files() const override {
    std::vector<Path> paths;
    if (!list_.empty()) paths.push_back(list_);
    for (const ListedImage& image : images_) paths.push_back(folder_ / image.name);
    return paths;
  }

 private:
  Path folder_, list_;
  std::vector<ListedImage> images_;
};

Result<DatasetPtr> open_listed_images(const Path& folder, const Path& list) {
  const FileBytes file = EW_TRY(FileBytes::open(list));
  auto images = EW_TRY(parse_label_list(file.text(), folder).within("{}", list.string()));
  return DatasetPtr(std::make_shared<ImageFiles>(folder, list, std::move(images)));
}

bool is_image_entry(const std::filesystem::directory_entry& entry) {
  std::error_code unknown;
  if (entry.is_directory(unknown)) return false;
  if (has_image_extension(entry.path().native())) return true;
  const Result<FileBytes> file = FileBytes::open(entry.path());
  return file.ok() && is_image_file(file->bytes());
}

// The images in the folder and below it, by name. Hidden entries are left out: macOS's "._cat.jpg" is no
// image.
Result<std::vector<ListedImage>> find_images(const Path& folder) {
  std::vector<ListedImage> images;
  std::error_code error;
  for (std::filesystem::recursive_directory_iterator entry(folder, error), end; !error && entry != end;
       entry.increment(error)) {
    if (entry->path().filename().native().starts_with('.')) {
      entry.disable_recursion_pending();
    } else if (is_image_entry(*entry)) {
      images.push_back({entry->path().lexically_relative(folder).string()});
    }
  }
  if (error) return invalid("cannot list the folder: {}", error.message()).hint("check its permissions");
  if (images.empty()) {
    return invalid("the folder holds no JPEG or PNG images")
        .hint("for CIFAR or IDX data, name the file itself");
  }
  std::sort(images.begin(), images.end(), [](const auto& a, const auto& b) { return a.name < b.name; });
  return images;
}

}  // namespace

bool is_image_folder(const OpenedSource& source) { return source.is_folder; }

Result<DatasetPtr> open_image_folder(const OpenedSource& source) {
  if (!source.labels.empty()) return open_listed_images(source.path, source.labels);
  std::error_code missing;
  for (const char* name : {"labels.txt", "labels.csv"}) {
    if (std::filesystem::exists(source.path / name, missing))
      return open_listed_images(source.path, source.path / name);
  }
  auto images = EW_TRY(find_images(source.path).within("{}", source.path.string()));
  return DatasetPtr(std::make_shared<ImageFiles>(source.path, Path(), std::move(images)));
}

bool is_image_list(const OpenedSource& source) { return is_text_file(source.file.text()); }

Result<DatasetPtr> open_image_list(const OpenedSource& source) {
  return open_listed_images(source.path.parent_path(), source.path);
}

}  // namespace edgewise
