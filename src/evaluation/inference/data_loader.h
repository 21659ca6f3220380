// A dataset, opened for one model.
#pragma once

#include "evaluation/data/batch.h"

namespace edgewise {

struct ModelPorts {
  std::vector<Port> inputs, outputs;
  std::vector<std::pair<std::string, std::string>> metadata;
  bool ends_in_softmax = false;

  // The samples in one inference: the size of the first axis, where every input and output has the same.
  int64_t batch() const;
};

struct DataLoader {
  DatasetPtr dataset;
  InputSpec input_spec;

  // `defaults` is the preprocessing that the task implies: see open_data().
  static Result<DataLoader> open(DataSource source, const ModelPorts& model,
                                 const PreprocessOptions& preprocess, const PreprocessOptions& defaults = {});
};

// Resolves the preprocessing, and checks that the model's input can hold its result.
Result<InputSpec> image_input_spec(const std::vector<Port>& inputs, const PreprocessOptions& options,
                                   const PreprocessOptions& defaults = {});

// The same, with the defaults that depend on the data.
Result<InputSpec> image_input_spec(const Dataset& dataset, const std::vector<Port>& inputs,
                                   const PreprocessOptions& options, PreprocessOptions defaults);

// The files that scoring reads, which no output may overwrite.
std::vector<Path> files_read(const Dataset& dataset, const PreprocessOptions& preprocess,
                             const Path& classes);

// For a job whose samples are all tensors, which no preprocessing would touch.
Result<void> refuse_preprocessing(const PreprocessOptions& options, const Path& data);

}  // namespace edgewise
