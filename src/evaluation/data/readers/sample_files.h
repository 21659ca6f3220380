// Samples in files of their own: images, arrays or raw tensors. Only their names are held in memory.
#pragma once

#include <functional>

#include "evaluation/data/readers/readers.h"

namespace edgewise {

// Whether the name ends as an image's does. That includes kinds which we cannot decode, so that those are
// reported and not passed over.
bool is_image_name(std::string_view name);
bool is_raw_name(std::string_view name);
// Either of those, or NumPy's.
bool is_sample_name(std::string_view name);
bool mentions_sample_file(std::string_view text);

// The images in the folder and below it, or failing those its tensors, sorted. Errors name the folder.
Result<std::vector<std::string>> find_sample_files(const Path& folder);

// Gives a sample's contents, where its name is not that of a real file.
using SampleContents = std::function<FileBytes(int64_t index)>;

// `names` are relative to `folder`. `label_files` are the others that were read.
Opened open_sample_files(const DataSource& source, const Path& folder, std::vector<std::string> names,
                         std::vector<Path> label_files, SampleContents contents = {});

// A file of raw elements holds whole samples, each with its share of every input in turn.
Result<int64_t> count_raw_samples(const FileBytes& file, const std::vector<Port>& inputs);

// From source.labels, which has a label for each sample and no file names. Errors name that file.
Result<GroundTruth> read_labels_in_order(const OpenedSource& source, int64_t count);

}  // namespace edgewise
