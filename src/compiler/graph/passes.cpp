#include "compiler/graph/passes.h"

#include "compiler/graph/rules/rules.h"

namespace edgewise {
namespace {

using namespace rules;

std::vector<Rule> simplifying_and(std::initializer_list<Rule> more) {
  std::vector<Rule> all = {drop_identity,      merge_movements,        fold_affine_into_producer,
                           fold_pad_into_conv, fold_pad_into_max_pool, fuse_clamp};
  all.insert(all.end(), more);
  return all;
}

}  // namespace

Result<Graph> simplify(Graph graph) {
  return rewrite(std::move(graph), simplifying_and({merge_scalar_maps, find_gated_activation,
                                                    find_normalization, find_group_normalization}));
}

Result<Graph> specialize(Graph graph) {
  return rewrite(std::move(graph),
                 simplifying_and({find_attention, gather_to_slice, fold_affine_into_reader}));
}

Result<Graph> fuse(Graph graph) {
  // Integer fusion goes first, because a float Conv with a fused residual can no longer become an integer
  // one.
  graph = EW_TRY(
      rewrite(std::move(graph),
              simplifying_and({mean_to_pool, dequantize_bias, prefer_unsigned, merge_lookups, sink_dequantize,
                               integer_conv, fuse_requantization, integer_add, integer_average,
                               make_lookup_table, integer_multiply, hoist_quantize, fuse_integer_residual})));
  graph = EW_TRY(rewrite(std::move(graph), simplifying_and({fuse_residual})));
  graph = EW_TRY(rewrite(std::move(graph), std::vector<Rule>{keep_weights_quantized}));
  graph = EW_TRY(
      rewrite(std::move(graph), simplifying_and({dequantize_constant, fuse_residual, fold_affine_into_reader,
                                                 fold_shuffle_into_weights})));
  // The last two rules handle what could not be folded away.
  return rewrite(std::move(graph), simplifying_and({interleave_halves, affine_to_depthwise}));
}

Result<Graph> dequantize_constants(Graph graph) {
  return rewrite(std::move(graph), std::vector<Rule>{dequantize_constant});
}

}  // namespace edgewise
