#pragma once

#include "formats/model.h"
#include "formats/onnx_writer.h"
#include "quant/recipes.h"

namespace edgewise {

// A model, imported once for all the variants that are made of it.
struct VariantSource {
  Graph graph;
  OnnxOptions onnx;

  static Result<VariantSource> of(const Model& model, const ImportOptions& options);

  // Applies a recipe and writes the result as ONNX. Returns the file's size.
  Result<int64_t> write_variant(const Recipe& recipe, const RecipeOptions& options, const Path& path) const;
  // How to read a variant's file with this graph's shapes. Pinned inputs and cuts are part of the file.
  ImportOptions variant_import() const;
  // What a recipe's name does not tell about its variant.
  std::vector<std::string> notes() const;
};

}  // namespace edgewise
