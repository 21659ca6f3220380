#pragma once

#include "compiler/formats/model.h"
#include "compiler/formats/onnx_writer.h"
#include "compiler/quant/coverage.h"
#include "compiler/quant/recipes.h"
#include "evaluation/tasks/final_softmax.h"

namespace edgewise {

// A model, imported once for all the variants that are made of it.
struct VariantSource {
  Graph graph;
  bool has_open_batch = false;
  std::vector<std::pair<std::string, std::string>> metadata;
  bool always_external = false;  // weights go to a file of their own, as they must past 2 GiB

  static Result<VariantSource> of(const Model& model, const ImportOptions& options);
  ModelPorts ports() const {
    return {graph.input_ports(), graph.output_ports(), metadata, ends_in_softmax(graph)};
  }

  // Where the weights go, if they go apart.
  static Path data_path(const Path& model) { return model.string() + ".data"; }

  // Returns the size of the file or files.
  Result<int64_t> write(const Graph& variant, const Path& path) const;
  // A variant's file, read back.
  Result<Graph> read(const Path& path) const;
  // How to read a variant's file with this graph's shapes. Pinned inputs and cuts are part of the file.
  ImportOptions variant_import() const;
};

// A float graph's outputs on a few samples, to measure other graphs against.
class ReferenceOutputs {
 public:
  static Result<ReferenceOutputs> of(const Graph& graph, const CalibrationData& data, int64_t most_batches,
                                     int threads);

  // The error's power over the outputs', as a mean over the float outputs.
  Result<double> noise_of(const Graph& graph) const;

 private:
  Result<std::vector<std::vector<Tensor>>> outputs_of(const Graph& graph) const;

  std::vector<std::vector<Tensor>> inputs_, outputs_;
  int threads_ = 1;
};

}  // namespace edgewise
