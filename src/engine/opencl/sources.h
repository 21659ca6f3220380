#pragma once

#include <string>

namespace edgewise::opencl {

// A kernel's file, after tensors.cl and with the files that it includes.
std::string source_of(std::string_view kernel);

// The text of every file.
std::string all_sources();

}  // namespace edgewise::opencl
