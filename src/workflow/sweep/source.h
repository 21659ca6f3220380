// From where a model is said to be, to its graph.
#pragma once

#include <functional>

#include "base/hash.h"
#include "compiler/formats/sources.h"
#include "workflow/sweep/variant.h"

namespace edgewise {

// Inputs and outputs as another tool's file gives them. Their names may have been changed by a conversion,
// and a picture's axes may be in another order than the model's.
struct ForeignPorts {
  struct Entry {
    std::string name;
    std::optional<Shape> shape;
    bool is_channels_last = true;
    Path sample;  // an input's raw elements, to validate on
  };

  std::vector<Entry> inputs, outputs;
};

struct ModelFile {
  std::string place;   // a path or an address
  std::string sha256;  // it may be empty
};

struct ModelSource {
  std::string name;         // it starts the names of files
  ModelFile file, weights;  // the second is Caffe's, where it does not lie beside the first
  ForeignPorts ports;
  // It adds any file that it reads to the list.
  std::function<Result<ImportOptions>(const Model&, std::vector<Path>& read)> import;

  // Whether it needs no download and no conversion.
  bool is_at_hand() const;
};

struct ImportedModel {
  Model model;
  ImportOptions import;
  VariantSource variants;  // but for whether the batch is open, which is slow to find out
  std::vector<Path> files;
  std::vector<Tensor> samples;  // from the foreign ports, if each input has one
  std::string sha256;           // of the file that was named
  Hash key;                     // of all its files, and how they are read

  static Result<ImportedModel> of(const ModelSource& source, const Progress& progress);
};

// Empty where libcrypto is missing.
std::string sha256_of_file(const FileBytes& file);

}  // namespace edgewise
