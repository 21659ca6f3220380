// Requests that only the dynamically linked runner answers. A loaded model then takes Runs and Benchmarks.
#pragma once

#include "runner/tool_messages.h"

namespace edgewise::runner {

struct OnnxLibrary {
  std::string path, version;
  std::vector<std::string> providers;  // that are built in, less "ExecutionProvider"
  std::string plugin;                  // its path, if one was asked for and found
  std::string stamp;                   // changes where either file does
  void fields(Serializer& visit) { visit(path, version, providers, plugin, stamp); }
};

// Loads the library, which LoadOnnx then uses.
struct FindLibrary {
  static constexpr MessageKind kKind = MessageKind::kFindLibrary;
  using Reply = OnnxLibrary;
  int64_t engine = 0;
  std::string library;  // a file or a folder; empty to search
  // A provider's library: its path, or else the Python package and the name that it has beside ONNX Runtime.
  std::string plugin, plugin_package, plugin_name;
  void fields(Serializer& visit) { visit(engine, library, plugin, plugin_package, plugin_name); }
};

// Where a node runs.
struct PlacedNode {
  std::string name, op, provider;
  void fields(Serializer& visit) { visit(name, op, provider); }
};

struct LoadedOnnx {
  Loaded loaded;
  std::optional<std::vector<PlacedNode>> nodes;  // ONNX Runtime tells them from 1.24 on
  void fields(Serializer& visit) { visit(loaded, nodes); }
};

struct LoadOnnx {
  static constexpr MessageKind kKind = MessageKind::kLoadOnnx;
  using Reply = LoadedOnnx;
  int64_t engine = 0;
  std::string model;  // a name in the folder
  std::vector<Port> inputs, outputs;
  bool has_open_outputs = false;  // their shapes are not known
  int64_t threads = 1;
  std::vector<int> cores;
  // In their order of choice. The first is the plugin's, if there is one, and takes the options.
  std::vector<std::string> providers;
  NamedTexts provider_options, session_options;
  std::string allocator;  // a provider's, for the inputs and outputs
  std::string profile;    // the start of the name of a file for ONNX Runtime's own profile

  void fields(Serializer& visit) {
    visit(engine, model, inputs, outputs, has_open_outputs, threads, cores, providers, provider_options,
          session_options, allocator, profile);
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
