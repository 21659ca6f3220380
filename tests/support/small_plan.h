#pragma once

#include "engine/ops/all.h"
#include "engine/plan/plan.h"

namespace edgewise::testing {

// y = relu(x * [[1, 2], [-3, 4]]^T + [0.5, 0]) on three rows, and then the row that `pick` names.
inline Plan small_plan() {
  const Tensor weights = Tensor::of<float>({2, 2}, {1, 2, -3, 4}), bias = Tensor::list<float>({0.5f, 0});
  const TensorType rows{DType::kFloat32, {3, 2}};
  return {.tensors = {{rows},
                      {{DType::kInt64, {}}},
                      {weights.type(), weights},
                      {bias.type(), bias},
                      {rows},
                      {{DType::kFloat32, {2}}}},
          .steps = {{"dense", ops::Conv{.clamp = {.low = 0}}, {0, 2, 3}, {4}},
                    {"row", ops::Gather{0}, {4, 1}, {5}}},
          .inputs = {{"x", 0}, {"pick", 1}},
          .outputs = {{"y", 5}},
          .notes = {"a note"}};
}

}  // namespace edgewise::testing
