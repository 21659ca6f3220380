#pragma once

#include <onnx/onnx_pb.h>

#include <span>
#include <string>
#include <vector>

#include "base/error.h"

namespace edgewise::formats {

using NodeProtos = google::protobuf::RepeatedPtrField<onnx::NodeProto>;

// The nodes that the tensors called `wanted` depend on, each after those that it reads. That is the file's
// order wherever the file's order is valid. Refuses a cycle, and a name that two nodes write.
Result<std::vector<const onnx::NodeProto*>> schedule(const NodeProtos& nodes,
                                                     std::span<const std::string> wanted);

// Appends a node's inputs, and what its subgraphs read from the graphs around them.
void collect_reads(const onnx::NodeProto& node, std::vector<std::string_view>& names);

// The name by which messages and profiles know a node.
const std::string& display_name(const onnx::NodeProto& node);

}  // namespace edgewise::formats
