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

// All of a file's arrays, or only the array `key`.
Result<std::vector<NamedArray>> read_arrays(const FileBytes& file, const std::string& key = "");

// The arrays for these ports: by name, or else in order where nothing is left over.
Result<std::vector<NpyArray>> arrays_for(const std::vector<Port>& ports, std::span<const NamedArray> arrays);

// Arrays that hold a row for each sample. NumPy's files, CIFAR, IDX and raw tensors differ only in how these
// are found.
struct ArrayRows {
  struct ImageShape {
    int64_t height, width, channels;
    bool is_planar = false;
  };

  std::vector<NpyArray> arrays;
  int64_t size = 0;
  std::optional<ImageShape> image_shape;  // where each row ends in an 8-bit image
  std::vector<Port> inputs;               // the types to convert the arrays to; empty to take them as stored

  // Refuses shapes and types that do not suit the source's inputs.
  static Result<ArrayRows> of(std::span<const NamedArray> arrays, const DataSource& source);
  // A whole file, as `size` rows of bytes.
  static ArrayRows of_bytes(const FileBytes& file, int64_t size, std::optional<ImageShape> image_shape = {});

  Result<Sample> load(int64_t row) const;
  // `noun` is what messages call a sample: "row", "record" or "image".
  Dataset dataset(const DataSource& source, std::string_view noun) const;
};

}  // namespace edgewise
