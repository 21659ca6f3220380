#include "evaluation/inference/data_loader.h"

#include <algorithm>

#include "base/text.h"
#include "evaluation/data/readers/classes.h"

namespace edgewise {
namespace {

// A model that takes 8-bit colour photographs takes any 16-bit ones among them on the same scale. The search
// stops at the first 8-bit image, so a typical dataset decodes only one.
bool has_8_bit_colour(const Dataset& dataset) {
  const int64_t probes = std::min<int64_t>(dataset.size(), 16);
  for (int64_t i = 0; i < probes; ++i) {
    const Result<Sample> sample = dataset.load(i * dataset.size() / probes);
    const Image* image = sample.ok() ? &std::get<Image>(*sample) : nullptr;
    if (image && !image->is_16_bit()) return image->channels == 3;
  }
  return false;
}

}  // namespace

Result<InputSpec> image_input_spec(const std::vector<Port>& inputs, const PreprocessOptions& options,
                                   const PreprocessOptions& defaults) {
  if (inputs.size() != 1) {
    return invalid("the model has {} inputs, and the data gives one image", inputs.size())
        .hint("pin the others with --const NAME=VALUE, or give them all in an .npz file")
        .about("data");
  }
  // The wrong preprocessing gives a plausible but wrong score, so there is no default.
  if (options.preset.empty() && defaults.preset.empty()) {
    return invalid("--preprocess is required")
        .hint("name the one that the model was trained with: {}, or its JSON or YAML file",
              join(preprocess_presets()))
        .about("preprocess");
  }
  const ImageInput image = EW_TRY(ImageInput::of(inputs[0]));
  const Preprocess preprocess = EW_TRY(Preprocess::resolve(options, image, defaults));
  EW_TRY(PixelNormalizer::create(inputs[0], preprocess.normalization));
  return InputSpec{inputs, image.batch, preprocess};
}

int64_t ModelPorts::batch() const {
  if (inputs.empty() || inputs[0].type.rank() < 2) return 1;
  const int64_t size = inputs[0].type.shape[0];
  const auto has_it = [&](const Port& port) { return port.type.rank() > 0 && port.type.shape[0] == size; };
  return size > 0 && std::ranges::all_of(inputs, has_it) && std::ranges::all_of(outputs, has_it) ? size : 1;
}

Result<DataLoader> DataLoader::open(DataSource source, const ModelPorts& model,
                                    const PreprocessOptions& preprocess, const PreprocessOptions& defaults) {
  const int64_t batch = model.batch();
  source.has_preprocessing = !preprocess.preset.empty() || defaults != PreprocessOptions{};
  source.inputs = model.inputs;
  for (Port& input : source.inputs) {
    if (batch > 1) input.type.shape[0] = 1;
  }
  const DatasetPtr dataset = EW_TRY(open_dataset(source));
  InputSpec input_spec{model.inputs, batch};
  if (dataset->holds_images())
    input_spec = EW_TRY(image_input_spec(*dataset, model.inputs, preprocess, defaults));
  if (dataset->labelled()) {
    input_spec.class_names = source.classes_file.empty()
                                 ? ClassList::in_metadata(model.metadata).entries()
                                 : EW_TRY(ClassList::read(source.classes_file).about("classes")).entries();
  }
  return DataLoader{dataset, std::move(input_spec)};
}

Result<InputSpec> image_input_spec(const Dataset& dataset, const std::vector<Port>& inputs,
                                   const PreprocessOptions& options, PreprocessOptions defaults) {
  // YOLO's labels are for the upright image, whichever model is scored on them.
  if (dataset.ground_truth.is_yolo) defaults.exif = true;
  InputSpec input_spec = EW_TRY(image_input_spec(inputs, options, defaults));
  input_spec.keeps_16_bit_range = !input_spec.preprocess->assumes_8_bit_range() &&
                                  size_of(inputs[0].type.dtype) > 1 && !has_8_bit_colour(dataset);
  return input_spec;
}

std::vector<Path> files_read(const Dataset& dataset, const PreprocessOptions& preprocess,
                             const Path& classes) {
  std::vector<Path> files = dataset.files();
  files.push_back(classes);
  if (!preprocess.preset.empty() && !is_preprocess_preset(preprocess.preset))
    files.emplace_back(preprocess.preset);
  return files;
}

Result<void> refuse_preprocessing(const PreprocessOptions& options, const Path& data) {
  if (options == PreprocessOptions{} || options == PreprocessOptions{"raw"}) return {};
  return invalid("{}: holds tensors, which go to the model as they are", data.string())
      .hint("leave out --preprocess and its flags, or save the images as uint8 in a .npy file")
      .about("preprocess");
}

}  // namespace edgewise
