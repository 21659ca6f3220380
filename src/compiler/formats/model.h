// Reads a model file of any kind that we know into a graph.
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
  // The size of a symbolic first dimension that `shapes` leaves open.
  int64_t batch = 1;
  // Inputs that are pinned to a value, and so are no inputs of the graph. A single number fills the input.
  std::map<std::string, Tensor> constants;
  // The tensors that one run is about to be given. They fix shapes as `shapes` does, and one whose values
  // decide a shape is pinned as `constants` are. Pass the graph only those inputs that it still lists.
  std::map<std::string, Tensor> given;
  // Tensors at which to cut the graph, in place of its own outputs.
  std::vector<std::string> outputs;
};

// A parsed model file. Errors name the file.
class Model {
 public:
  // `name` is what the user called it, where that is not the path: an address, or what it was converted from.
  // With `weights`, it is a Caffe network, whatever it is called.
  static Result<Model> open(const Path& path, const std::string& name = "", const Path& weights = {});

  const std::string& name() const { return name_; }
  const Path& path() const { return path_; }
  // The model's file and those beside it that hold its weights: what no command may overwrite.
  std::vector<Path> files() const;
  // In the graph's order, without the weights that old files list as inputs.
  std::vector<std::string> input_names() const;
  std::vector<std::string> output_names() const;
  // As the file gives them: "N" or "?" for a size that is open.
  std::vector<std::string> input_dimensions(size_t input) const;

  // Keys and values that exporters add, such as the names of the classes.
  std::vector<std::pair<std::string, std::string>> metadata() const;

  Result<Graph> to_graph(const ImportOptions& options = {}) const;

  // Fails where to_graph() would whatever the inputs held: on what we lack, and not for want of an input's
  // shape or values.
  Result<void> check_supported(const ImportOptions& options) const;

  // Whether the model leaves its batch size open, and a graph made from it can be written back that way:
  // OnnxOptions::open_batch. That is so where nothing but the first dimension depends on the batch.
  bool has_open_batch(const ImportOptions& options = {}) const;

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
