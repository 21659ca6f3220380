#include "graph/passes.h"

#include "graph/rules/rules.h"

namespace edgewise {
namespace {

using namespace rules;

std::vector<Rule> simplifying_and(std::initializer_list<Rule> more) {
  std::vector<Rule> all = {drop_identity, merge_movements, fold_affine_into_conv, fold_pad_into_conv,
                           fuse_clamp};
  all.insert(all.end(), more);
  return all;
}

}  // namespace

Result<Graph> simplify(Graph graph) { return rewrite(std::move(graph), simplifying_and({})); }

Result<Graph> fuse(Graph graph) {
  // Integer steps go first, because a float Conv that has taken a residual can no longer become one.
  graph = EW_TRY(rewrite(
      std::move(graph), simplifying_and({mean_to_pool, dequantize_bias, prefer_unsigned, merge_lookups,
                                         sink_dequantize, integer_conv, round_in_conv, integer_add,
                                         integer_average, tabulate, hoist_quantize, fuse_integer_residual})));
  return rewrite(std::move(graph), simplifying_and({dequantize_constant, fuse_residual}));
}

Result<Graph> dequantize_constants(Graph graph) {
  return rewrite(std::move(graph), std::vector<Rule>{dequantize_constant});
}

}  // namespace edgewise
