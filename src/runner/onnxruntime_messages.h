// Requests that only the dynamically linked runner answers. A loaded model then takes Runs and Benchmarks.
#pragma once

#include "runner/tool_messages.h"

namespace edgewise::runner {

struct OnnxLibrary {
  std::string path, version;
  std::vector<std::string> providers;  // the built-in execution providers, without "ExecutionProvider"
  std::string plugin;                  // its path, if one was asked for and found
  std::string fingerprint;             // changes where either file does
};

// Loads the library, which LoadOnnx then uses.
struct FindLibrary {
  using Reply = OnnxLibrary;
  int64_t engine = 0;
  std::string library;  // a file or a folder; empty to search
  // An execution provider's plugin: its path, or else the Python package and the name that it has beside ONNX
  // Runtime.
  std::string plugin, plugin_package, plugin_name;
  std::string python;  // if given, the library is the one in this Python's wheel
};

// The execution provider that runs a node.
struct PlacedNode {
  std::string name, op, provider;
};

struct LoadedOnnx {
  Loaded loaded;
  std::optional<std::vector<PlacedNode>> nodes;  // ONNX Runtime reports them from 1.24 on
};

struct LoadOnnx {
  using Reply = LoadedOnnx;
  int64_t engine = 0;
  std::string model;  // a path from the engine's folder
  std::vector<Port> inputs, outputs;
  bool has_dynamic_outputs = false;  // the data decides their shapes
  int64_t threads = 1;
  std::vector<int> cores;
  // Execution providers, in order of priority. The first is the plugin's, if there is one, and takes the
  // options.
  std::vector<std::string> providers;
  NamedTexts provider_options, session_options;
  std::string allocator;  // a provider's, for the inputs and outputs
  std::string profile;    // the file prefix for ONNX Runtime's own profile
  bool optimizes_graph = true;
};

// Profiles are written when their session ends.
struct EndSession {
  using Reply = Done;
  int64_t engine = 0;
};

}  // namespace edgewise::runner
