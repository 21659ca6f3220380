#include "targets/backends/artifact.h"

#include "compiler/formats/other_engines.h"
#include "engine/ops/float8.h"
#include "engine/ops/quantization.h"
#include "engine/plan/plan_file.h"

namespace edgewise {
namespace {

Artifact artifact_of(const Plan& plan, const FileBytes& file) {
  Artifact artifact{{plan.input_ports(), plan.output_ports(), plan.notes}, file};
  for (const Plan::Step& step : plan.steps) {
    if (step.op.is<ops::ToFloat8>()) artifact.emulated_format = "float8";
    if (step.op.is<ops::Quantize>() && size_of(plan.tensors[step.outputs[0]].type.dtype) == 2)
      artifact.emulated_format = "int16";
  }
  if (!artifact.emulated_format.empty())
    artifact.notes.push_back(artifact.emulated_format +
                             " is emulated in float32: the accuracy is the format's, and the timing is not");
  return artifact;
}

}  // namespace

Hash Artifact::key() const {
  const Hash contents = Hash::of(file.bytes());
  return details.empty() ? contents : Hash::of(bytes_of(contents.name().append(text_of(details))));
}

Result<void> Artifact::check_outputs_fixed() const {
  if (!has_dynamic_outputs) return {};
  return unsupported("the shapes of its outputs depend on the data, so it can only be run and timed")
      .hint("cut the model before that with --outputs");
}

Result<Artifact> plan_artifact(const Model& model, const ModelOptions& options) {
  const Plan plan =
      EW_TRY(compile(EW_TRY(model.to_graph(options.import)), options.compile).within("{}", model.name()));
  return artifact_of(plan, FileBytes::copy_of(serialize_plan(plan)));
}

// The host reads no weight, so it leaves those that are stored narrow as they are.
Result<Artifact> open_plan(const FileBytes& file) {
  EW_TRY(check_plan_weights(file));
  return artifact_of(EW_TRY(parse_plan_description(file)), file);
}

Result<Artifact> onnx_artifact(const Model& model, const ModelOptions& options) {
  if (!options.compile.rewrite) return invalid("--no-rewrites is for the back ends that run plans");
  if (operator_types(model).contains("EPContext"))
    return invalid("{}: is a compiled context", model.name())
        .hint("give the ONNX file that it was compiled from");
  const FixedOnnx fixed = EW_TRY(fixed_onnx(model, options.import));
  return Artifact{
      {.inputs = fixed.inputs, .outputs = fixed.outputs, .has_dynamic_outputs = fixed.has_dynamic_outputs},
      FileBytes::copy_of(bytes_of(fixed.bytes))};
}

}  // namespace edgewise
