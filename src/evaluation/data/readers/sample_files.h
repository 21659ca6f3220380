// Samples in files of their own: images, arrays or raw tensors. Only their names are held in memory.
#pragma once

#include <functional>

#include "evaluation/data/readers/readers.h"

namespace edgewise {

// Whether the name has an image's extension. Formats that cannot be decoded count too, so that such files are
// reported and not ignored.
bool is_image_name(std::string_view name);
bool is_raw_name(std::string_view name);
bool is_hidden_name(std::string_view name);
// An image, a raw tensor or a NumPy file.
bool is_sample_name(std::string_view name);
bool mentions_sample_file(std::string_view text);

// Calls visit() with the relative path of each file that is not hidden. Links are followed, since class
// folders often are links. What cannot be listed is skipped.
void for_each_file(const Path& folder, bool is_recursive, const std::function<void(const Path& name)>& visit);

// The images in the folder and below it or, if there are none, its tensors, sorted. Errors name the folder.
Result<std::vector<std::string>> find_sample_files(const Path& folder);

// What a format has found. The samples are not read yet.
struct SampleFiles {
  Path folder;
  std::vector<std::string> names;  // relative to `folder`
  std::vector<Path> label_files;   // the other files that were read
  GroundTruth ground_truth;
  std::vector<std::string> warnings;
  std::function<FileBytes(int64_t index)> contents;  // where the names are not those of real files

  std::string name(int64_t index) const { return (folder / names[index]).string(); }
  Result<FileBytes> open(int64_t index) const {
    return contents ? contents(index) : FileBytes::open(name(index));
  }
};

Opened open_sample_files(const DataSource& source, SampleFiles found);

// A file of raw elements holds whole samples, each with its share of every input in turn.
Result<int64_t> count_raw_samples(const FileBytes& file, const std::vector<Port>& inputs);

// Reads source.labels, which has a label for each sample and no file names. Errors name that file.
Result<GroundTruth> read_labels_in_order(const OpenedSource& source, int64_t count);

}  // namespace edgewise
