#include "formats/sources.h"

#include "formats/sources/download.h"
#include "formats/sources/tensorflow.h"

namespace edgewise {

std::string public_name(const std::string& given) {
  return formats::is_address(given) ? formats::public_part(given) : given;
}

Result<LocatedModel> locate_model(const std::string& given, const Progress& progress) {
  LocatedModel located{public_name(given), given};
  if (formats::is_address(given))
    located.file = EW_TRY(formats::download(given, progress).within("{}", located.name));
  if (const std::optional<formats::TensorFlowModel> model = formats::recognize_tensorflow(located.file)) {
    located.originals = model->files;
    located.file = EW_TRY(formats::convert_with_tf2onnx(*model, progress).within("{}", located.name));
  }
  return located;
}

}  // namespace edgewise
