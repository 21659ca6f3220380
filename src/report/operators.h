// The operators and layers that a model may use, as the importers' own tables list them.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace edgewise {

struct OperatorList {
  struct Row {
    std::string_view name, limits;
  };
  int64_t oldest_opset, newest_opset;
  std::vector<Row> onnx, caffe;

  static OperatorList supported();
};

std::string as_text(const OperatorList& list);
std::string as_json(const OperatorList& list);
// docs/operators.md
std::string as_markdown(const OperatorList& list);

}  // namespace edgewise
