// A function of the Python program that started this one, at the other end of a socket.
// python/edgewise/_decoder.py has the messages.
#include <mutex>
#include <stdexcept>

#include "base/environment.h"
#include "evaluation/tasks/detection/decoders/decoders.h"

namespace edgewise {

Result<Heads> bind_python(const HeadRequest& request) {
  const char* number = environment_value("EDGEWISE_DECODER_SOCKET");
  if (!number) return invalid("this decoder is only for the Python package, which passes a function");
  static const Descriptor socket(parse_number<int>(number).value_or(-1));
  static std::mutex in_use;

  std::vector<int64_t> layout = {0, std::ssize(request.outputs)};
  for (size_t output = 0; output < request.outputs.size(); ++output) {
    const Shape shape = request.shape(output);
    if (product(shape) * request.input.batch != request.outputs[output].type.elements())
      return request.mismatch("outputs that start with the batch's axis");
    layout.push_back(std::ssize(shape));
    layout.insert(layout.end(), shape.begin(), shape.end());
  }
  layout[0] = std::ssize(layout) - 1;

  return Heads{.decode = [layout](const ImageOutputs& image) {
    const std::lock_guard lock(in_use);
    bool is_there = socket.write_all(std::as_bytes(std::span(layout)));
    for (const std::span<const float> output : image.outputs)
      is_there = is_there && socket.write_all(std::as_bytes(output));
    uint32_t count = 0;
    is_there = is_there && socket.read_all(std::as_writable_bytes(std::span(&count, 1)));
    std::vector<Proposal> proposals(count);
    // When its function raises, Python ends this process. So a closed socket means that Python was killed.
    if (!is_there || !socket.read_all(std::as_writable_bytes(std::span(proposals))))
      throw std::runtime_error("the program with the decoding function has gone");
    return proposals;
  }};
}

}  // namespace edgewise
