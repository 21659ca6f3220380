// The arrays of .npy and .npz files, and how they are matched to a model's inputs.
#pragma once

#include "compiler/formats/npy.h"
#include "evaluation/data/dataset.h"

namespace edgewise {

// "test.npz:x" names one array of a file.
struct ArrayPath {
  Path file;
  std::string key;

  static ArrayPath of(const Path& path);
};

struct NamedArray {
  std::string name;        // empty in a .npy file
  Result<NpyArray> array;  // an unreadable array is an error only if it is used
};

// Axes of 1 do not change the order of the elements.
inline Shape without_ones(Shape shape) {
  std::erase(shape, 1);
  return shape;
}

bool holds_arrays(const FileBytes& file);

// All of a file's arrays, or only the array `key`. Large compressed arrays are unpacked to the disk.
Result<std::vector<NamedArray>> read_arrays(const FileBytes& file, const std::string& key = "");

// The arrays for these ports: by name, or else in order where nothing is left over.
Result<std::vector<NpyArray>> arrays_for(const std::vector<Port>& ports, std::span<const NamedArray> arrays);

// Arrays that hold a row for each sample.
class ArrayRows {
 public:
  // Refuses shapes and types that do not suit the source's inputs.
  static Result<ArrayRows> of(std::span<const NamedArray> arrays, const DataSource& source);

  int64_t size() const { return size_; }
  bool are_images() const { return image_shape_.has_value(); }
  Result<Sample> load(int64_t row) const;

 private:
  struct ImageShape {
    int64_t height, width, channels;
    bool is_planar;
  };

  Result<void> take_images();

  std::vector<NpyArray> arrays_;
  std::vector<Port> inputs_;
  int64_t size_ = 0;
  std::optional<ImageShape> image_shape_;
};

}  // namespace edgewise
