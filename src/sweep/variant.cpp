#include "sweep/variant.h"

namespace edgewise {

Result<VariantSource> VariantSource::of(const Model& model, const ImportOptions& options) {
  Graph graph = EW_TRY(model.to_graph(options));
  return VariantSource{std::move(graph), {.open_batch = model.has_open_batch(options)}};
}

Result<int64_t> VariantSource::write_variant(const Recipe& recipe, const RecipeOptions& options,
                                             const Path& path) const {
  const std::string file = EW_TRY(serialize_onnx(EW_TRY(recipe.apply(graph, options)), onnx));
  EW_TRY(write_file(path, file));
  return std::ssize(file);
}

std::vector<std::string> VariantSource::notes() const {
  if (!is_quantized(graph)) return {};
  return {"the model is quantized already, so this is the model as given, with its integer layers"};
}

ImportOptions VariantSource::variant_import() const {
  ImportOptions options;
  for (const Port& input : graph.input_ports()) options.shapes[input.name] = input.type.shape;
  return options;
}

}  // namespace edgewise
