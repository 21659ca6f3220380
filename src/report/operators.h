// The operators and layers that a model may use, as the importers' own tables list them.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "host/fields.h"

namespace edgewise {

struct OperatorList {
  struct Row {
    std::string_view name, limits;

    void fields(RecordVisitor& visit) {
      visit("name", name);
      visit("limits", limits, kNullIfEmpty);
    }
  };
  int64_t oldest_opset, newest_opset;
  std::vector<Row> onnx, caffe;

  static OperatorList supported();

  void fields(RecordVisitor& visit) {
    visit("oldest_opset", oldest_opset);
    visit("newest_opset", newest_opset);
    visit("onnx", onnx);
    visit("caffe", caffe);
  }
};

std::string as_text(const OperatorList& list);

// docs/operators.md
std::string as_markdown(const OperatorList& list);

}  // namespace edgewise
