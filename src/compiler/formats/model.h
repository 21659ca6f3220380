// Reads an ONNX or Caffe model into a graph.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "base/file.h"
#include "compiler/graph/graph.h"

namespace edgewise {

struct ImportOptions {
  // Sizes for inputs, by name. They must agree with the dimensions that the model fixes.
  std::map<std::string, Shape> shapes;
  // The size of a dynamic first dimension that `shapes` does not fix.
  int64_t batch = 1;
  // Inputs that are pinned to a value, and so are no inputs of the graph. A single number fills the input.
  std::map<std::string, Tensor> constants;
  // The input tensors of the coming run. They fix shapes as `shapes` does, and a tensor whose values decide a
  // shape is pinned as in `constants`. Feed the graph only the inputs that it still lists.
  std::map<std::string, Tensor> given;
  // Tensors at which to cut the graph, in place of its own outputs.
  std::vector<std::string> outputs;
};

// A parsed model file. Errors name the file.
class Model {
 public:
  // `name` is what the user typed, if that is not `path`: a URL, or a file that was converted. With
  // `weights`, the file is read as a Caffe prototxt whatever its extension.
  static Result<Model> open(const Path& path, const std::string& name = "", const Path& weights = {});

  const std::string& name() const { return name_; }
  const Path& path() const { return path_; }
  // The model's file and its weight files, which no command may overwrite.
  std::vector<Path> files() const;
  // In the graph's order, without the weights that old files list as inputs.
  std::vector<std::string> input_names() const;
  std::vector<std::string> output_names() const;
  // As the file declares them: "N" or "?" for a dynamic dimension.
  std::vector<std::string> input_dimensions(size_t input) const;

  // Keys and values that exporters add, such as the names of the classes.
  std::vector<std::pair<std::string, std::string>> metadata() const;

  Result<Graph> to_graph(const ImportOptions& options = {}) const;

  // Fails only on unsupported features, and not on a missing input shape or value.
  Result<void> check_supported(const ImportOptions& options) const;

  // Whether the batch is dynamic and only the first dimension depends on it. A graph of such a model can be
  // written with OnnxOptions::dynamic_batch.
  bool has_dynamic_batch(const ImportOptions& options = {}) const;

  struct Source;  // the ONNX messages, which other formats are translated into
  const Source& source() const { return *source_; }
  const std::shared_ptr<const Source>& shared_source() const { return source_; }
  // For a model that is in memory. Its external data, if any, lies beside `path`.
  static Result<Model> parse(const FileBytes& bytes, const Path& path, const std::string& name = "",
                             const Path& weights = {});

 private:
  Path path_;
  std::string name_;
  std::shared_ptr<const Source> source_;
};

}  // namespace edgewise
