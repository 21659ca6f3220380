#pragma once

#include <functional>

#include "evaluation/data/readers/readers.h"

namespace edgewise {

// A dataset whose samples all lie in the file `source.path`, and are known by their indices.
class RecordDataset final : public Dataset {
 public:
  using Load = std::function<Result<Sample>(int64_t index)>;

  // `noun` is what messages call a sample: "row", "record" or "image".
  RecordDataset(DataSource source, std::string_view noun, int64_t size, bool holds_images, Load load)
      : source_(std::move(source)),
        noun_(noun),
        size_(size),
        holds_images_(holds_images),
        load_(std::move(load)) {}

  int64_t size() const override { return size_; }
  bool holds_images() const override { return holds_images_; }
  std::string name(int64_t index) const override {
    return fmt::format("{}, {} {}", source_.path.string(), noun_, index);
  }
  Result<Sample> load(int64_t index) const override { return load_(index).within("{}", name(index)); }
  std::vector<Path> files() const override {
    if (source_.labels.empty()) return {ArrayPath::of(source_.path).file};
    return {ArrayPath::of(source_.path).file, ArrayPath::of(source_.labels).file};
  }

 private:
  DataSource source_;
  std::string_view noun_;
  int64_t size_;
  bool holds_images_;
  Load load_;
};

}  // namespace edgewise
