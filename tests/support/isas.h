#pragma once

#include <gtest/gtest.h>

#include <algorithm>

#include "base/cpu.h"

namespace edgewise::testing {

inline std::vector<Isa> vector_isas() {
  std::vector<Isa> isas = all_isas();
  std::erase(isas, Isa::kScalar);
  return isas;
}

// Names a test that has an instruction set as its parameter.
inline std::string isa_name(const ::testing::TestParamInfo<Isa>& info) {
  std::string name(names_of(Isa{})[static_cast<size_t>(info.param)]);
  std::replace(name.begin(), name.end(), '-', '_');
  return name;
}

}  // namespace edgewise::testing
