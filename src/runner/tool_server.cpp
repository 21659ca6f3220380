#include "runner/tool_server.h"

#include <fnmatch.h>
#include <sys/stat.h>
#include <unistd.h>

#include "runner/command.h"
#include "runner/samples.h"
#include "runner/work_folder.h"

namespace edgewise::runner {
namespace {

Result<void> write_here(const std::string& name, std::span<const std::byte> bytes) {
  std::error_code error;
  if (name.ends_with('/') && (std::filesystem::create_directories(name, error) || !error)) return {};
  const Result<void> written = write_file(name, {&bytes, 1}, Durability::kDisposable);
  if (written.ok()) return {};
  return device_failure("{}", written.error().message())
      .hint("free some room on the device, or name another place with --device-dir");
}

Result<FileBytes> open_match(const Path& pattern) {
  const Path folder = pattern.parent_path();
  std::vector<std::string> names = names_in_folder(folder.empty() ? "." : folder);
  std::erase_if(names, [&](const std::string& name) {
    return fnmatch(pattern.filename().c_str(), name.c_str(), FNM_EXTMATCH) != 0 || !is_file(folder / name);
  });
  if (names.size() != 1)
    return device_failure("the command left {} {}", names.empty() ? "no file" : "several files like",
                          pattern.string());
  const Result<FileBytes> file = FileBytes::open(folder / names[0]);
  return file.ok() ? file : device_failure("{}", file.error().message());
}

}  // namespace

// A hard link costs no space. If a tool writes through it, the next hash check finds the damage.
Result<Done> ToolServer::handle(const Put& request, const Descriptor& file) {
  EW_TRY(check_stored(file, request.file));
  if (store_.empty() || link((store_ / request.file.name()).c_str(), request.name.c_str()) != 0)
    EW_TRY(write_here(request.name, EW_TRY(FileBytes::map(file)).bytes()));
  chmod(request.name.c_str(), 0700);  // the file may be a program
  put_files_.insert(request.name);
  return Done{};
}

Result<void> ToolServer::empty_folder() const {
  for (const std::string& name : names_in_folder(".")) {
    if (!put_files_.contains(name) && !remove_tree(name))
      return device_failure("cannot remove {}, which an earlier command left", name);
  }
  return {};
}

Result<Done> ToolServer::handle(const Stage& request, const Descriptor& file) const {
  EW_TRY(empty_folder());
  for (const auto& [name, contents] : request.files) EW_TRY(write_here(name, bytes_of(contents)));
  std::optional<StoredSamples> samples;
  if (request.samples) {
    samples = EW_TRY(StoredSamples::open(*request.samples, file, request.inputs));
    if (request.first_inference < 0 ||
        request.first_inference > request.samples->inferences() - std::ssize(request.input_files))
      return invalid("the samples do not fill those files");
  }
  int64_t inference = request.first_inference;
  for (const std::vector<std::string>& names : request.input_files) {
    if (names.size() != request.inputs.size()) return invalid("each input needs a file");
    for (size_t i = 0; i < names.size(); ++i) {
      Tensor input(request.inputs[i].type);
      if (samples) samples->fill(inference, i, input.bytes());
      if (!samples) fill_with_noise(input.bytes(), input.dtype());
      EW_TRY(write_here(names[i], input.bytes()));
    }
    ++inference;
    heartbeat_();
  }
  return Done{};
}

Result<Executed> ToolServer::handle(const Execute& request, const Descriptor& /*file*/) const {
  return execute(request.command, heartbeat_);
}

Result<Outputs> ToolServer::handle(const Gather& request, const Descriptor& /*file*/) {
  OutputCollector collector =
      EW_TRY(OutputCollector::create(request.outputs, request.wanted, request.samples, request.batch));
  for (const std::vector<std::string>& patterns : request.output_files) {
    if (patterns.size() != request.outputs.size()) return invalid("each output needs a file");
    std::vector<FileBytes> files;
    std::vector<std::span<const std::byte>> outputs;
    for (const Port& port : request.outputs) {
      const std::string& pattern = patterns[files.size()];
      outputs.push_back(files.emplace_back(EW_TRY(open_match(pattern))).bytes());
      if (std::ssize(outputs.back()) != port.type.bytes())
        return device_failure("the command wrote {} bytes for output '{}', and {} takes {}",
                              outputs.back().size(), port.name, port.type, port.type.bytes());
    }
    collector.add(outputs);
  }
  return collector.finish();
}

Result<Fetched> ToolServer::handle(const Fetch& request, const Descriptor& /*file*/) {
  const FileBytes file = EW_TRY(open_match(request.name));
  if (file.bytes().empty()) return device_failure("the command left {} empty", request.name);
  if (std::ssize(file.bytes()) > request.max_bytes)
    return device_failure("the command wrote {} bytes to {}, over the limit of {}", file.bytes().size(),
                          request.name, request.max_bytes);
  return Fetched{std::string(file.text())};
}

}  // namespace edgewise::runner
