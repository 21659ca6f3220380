// A graph as the Caffe network and the calibration table that NVDLA's compiler reads.
#pragma once

#include "compiler/formats/caffe/caffemodel.h"
#include "compiler/graph/graph.h"
#include "engine/pipeline/pixels.h"

namespace edgewise::nvdla {

struct Export {
  caffe::NetworkFiles network;
  // These two are for a quantized graph. Any other runs in float16.
  std::string table;
  float output_scale = 0;
  bool omits_softmax = false;  // the graph ends in one, which is left to whoever reads the output
};

// The network takes what the runtime gives it: pixels from 0 to 255, in the order blue, green, red. It
// normalises them itself. The table starts from the scales of the graph's own Quantize nodes. Refuses, with
// the node, whatever `config` could not run as the graph means it.
Result<Export> export_network(const Graph& graph, const Normalization& normalization,
                              std::string_view config);

}  // namespace edgewise::nvdla
