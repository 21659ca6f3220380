#include "evaluation/inference/data_loader.h"

#include <algorithm>

#include "base/text.h"
#include "evaluation/data/readers/classes.h"
#include "evaluation/metrics/decoder.h"

namespace edgewise {
namespace {

// A model that takes 8-bit colour photographs takes any 16-bit ones among them on the same scale. The search
// stops at the first 8-bit image, so a usual set pays for one.
bool has_8_bit_colour(const Dataset& dataset) {
  const int64_t looks = std::min<int64_t>(dataset.size(), 16);
  for (int64_t i = 0; i < looks; ++i) {
    const Result<Sample> sample = dataset.load(i * dataset.size() / looks);
    const Image* image = sample.ok() ? &std::get<Image>(*sample) : nullptr;
    if (image && !image->is_16_bit()) return image->channels == 3;
  }
  return false;
}

Result<InputSpec> resolve_input_spec(const std::vector<Port>& inputs, const PreprocessOptions& options,
                                     const PreprocessOptions& defaults) {
  if (inputs.size() != 1) {
    return invalid("the model has {} inputs, and the data gives one picture", inputs.size())
        .hint("pin the others with --const NAME=VALUE, or give them all in an .npz file");
  }
  // The wrong preprocessing gives a plausible, wrong figure, so there is no default.
  if (options.preset.empty() && defaults.preset.empty()) {
    return invalid("--preprocess is required")
        .hint("name the one that the model was trained with: {}, or its JSON or YAML file",
              join(preprocess_presets()));
  }
  const ImageInput image = EW_TRY(ImageInput::of(inputs[0]));
  const Preprocess preprocess = EW_TRY(Preprocess::resolve(options, image, defaults));
  EW_TRY(PixelNormalizer::create(inputs[0], preprocess.normalization));
  return InputSpec{inputs, image.batch, preprocess};
}

}  // namespace

int64_t ModelPorts::batch() const {
  if (inputs.empty() || inputs[0].type.rank() < 2) return 1;
  const int64_t size = inputs[0].type.shape[0];
  const auto has_it = [&](const Port& port) { return port.type.rank() > 0 && port.type.shape[0] == size; };
  return size > 0 && std::ranges::all_of(inputs, has_it) && std::ranges::all_of(outputs, has_it) ? size : 1;
}

Result<DataLoader> DataLoader::open(DataSource source, const ModelPorts& model,
                                    const PreprocessOptions& preprocess, std::string_view decoder) {
  const int64_t batch = model.batch();
  source.has_preprocessing = !preprocess.preset.empty() || !decoder.empty();
  source.inputs = model.inputs;
  for (Port& input : source.inputs) {
    if (batch > 1) input.type.shape[0] = 1;
  }
  const DatasetPtr dataset = EW_TRY(open_dataset(source));
  InputSpec input_spec{model.inputs, batch};
  if (dataset->holds_images())
    input_spec = EW_TRY(image_input_spec(*dataset, model.inputs, preprocess, decoder));
  if (dataset->labelled()) {
    input_spec.class_names = source.classes_file.empty()
                                 ? ClassList::in_metadata(model.metadata).entries()
                                 : EW_TRY(ClassList::read(source.classes_file)).entries();
  }
  return DataLoader{dataset, std::move(input_spec)};
}

Result<InputSpec> image_input_spec(const std::vector<Port>& inputs, const PreprocessOptions& options,
                                   std::string_view decoder) {
  return resolve_input_spec(inputs, options, EW_TRY(decoder_preprocessing(decoder)));
}

Result<InputSpec> image_input_spec(const Dataset& dataset, const std::vector<Port>& inputs,
                                   const PreprocessOptions& options, std::string_view decoder) {
  PreprocessOptions defaults = EW_TRY(decoder_preprocessing(decoder));
  // YOLO's labels are for the upright image, whichever model is scored on them.
  if (dataset.truth.is_yolo) defaults.exif = true;
  InputSpec input_spec = EW_TRY(resolve_input_spec(inputs, options, defaults));
  input_spec.keeps_16_bit_range = !input_spec.preprocess->assumes_8_bit_range() &&
                                  size_of(inputs[0].type.dtype) > 1 && !has_8_bit_colour(dataset);
  return input_spec;
}

std::vector<Path> files_read(const Dataset& dataset, const PreprocessOptions& preprocess,
                             const Path& classes) {
  std::vector<Path> files = dataset.files();
  files.insert(files.end(), {classes, dataset.class_list});
  if (!preprocess.preset.empty() && !is_preprocess_preset(preprocess.preset))
    files.emplace_back(preprocess.preset);
  return files;
}

Result<void> refuse_preprocessing(const PreprocessOptions& options, const Path& data) {
  if (options == PreprocessOptions{} || options == PreprocessOptions{"raw"}) return {};
  return invalid("{}: holds tensors, which go to the model as they are", data.string())
      .hint("leave out --preprocess and its flags, or save the pictures as uint8 in a .npy file");
}

}  // namespace edgewise
