#include "targets/backends/onnx_artifact.h"

#include "compiler/formats/other_engines.h"

namespace edgewise {

Result<Artifact> build_onnx(const Model& model, const BuildOptions& options) {
  if (!options.compile.rewrite) return invalid("--no-rewrites is for the cpu back end");
  if (operator_types(model).contains("EPContext"))
    return invalid("{}: is a compiled context", model.name())
        .hint("give the ONNX file that it was compiled from");
  const FixedOnnx fixed = EW_TRY(fixed_onnx(model, options.import));
  return Artifact{
      {.inputs = fixed.inputs, .outputs = fixed.outputs, .has_open_outputs = fixed.has_open_outputs},
      FileBytes::copy_of(bytes_of(fixed.bytes))};
}

}  // namespace edgewise
