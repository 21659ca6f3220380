// Requests that only the dynamically linked runner answers. A loaded model then takes Runs and Benchmarks.
#pragma once

#include "runner/tool_messages.h"

namespace edgewise::runner {

struct OnnxLibrary {
  std::string path, version;
  std::vector<std::string> providers;  // the built-in execution providers, without "ExecutionProvider"
  std::string plugin;                  // its path, if one was asked for and found
  std::string fingerprint;             // changes where either file does
  void fields(Serializer& visit) { visit(path, version, providers, plugin, fingerprint); }
};

// Loads the library, which LoadOnnx then uses.
struct FindLibrary {
  static constexpr MessageKind kKind = MessageKind::kFindLibrary;
  using Reply = OnnxLibrary;
  int64_t engine = 0;
  std::string library;  // a file or a folder; empty to search
  // An execution provider's plugin: its path, or else the Python package and the name that it has beside ONNX
  // Runtime.
  std::string plugin, plugin_package, plugin_name;
  std::string python;  // if given, the library is the one in this Python's wheel
  void fields(Serializer& visit) { visit(engine, library, plugin, plugin_package, plugin_name, python); }
};

// The execution provider that runs a node.
struct PlacedNode {
  std::string name, op, provider;
  void fields(Serializer& visit) { visit(name, op, provider); }
};

struct LoadedOnnx {
  Loaded loaded;
  std::optional<std::vector<PlacedNode>> nodes;  // ONNX Runtime reports them from 1.24 on
  void fields(Serializer& visit) { visit(loaded, nodes); }
};

struct LoadOnnx {
  static constexpr MessageKind kKind = MessageKind::kLoadOnnx;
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

  void fields(Serializer& visit) {
    visit(engine, model, inputs, outputs, has_dynamic_outputs, threads, cores, providers, provider_options,
          session_options, allocator, profile, optimizes_graph);
  }
};

// Profiles are written when their session ends.
struct EndSession {
  static constexpr MessageKind kKind = MessageKind::kEndSession;
  using Reply = Done;
  int64_t engine = 0;
  void fields(Serializer& visit) { visit(engine); }
};

}  // namespace edgewise::runner
