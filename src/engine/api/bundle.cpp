#include "engine/api/bundle.h"

#include <cstring>

namespace edgewise::embed {
namespace {

// Two packages in one application share the runtime of whichever was linked first.
constexpr uint64_t kBundleVersion = 1;

// A part is its size, zeros up to a multiple of kAlignment, and its bytes.
struct BundleWriter {
  Bytes bytes;

  void number(uint64_t value) { append(std::as_bytes(std::span(&value, 1))); }
  void part(std::span<const std::byte> contents) {
    number(contents.size());
    bytes.resize(round_up(std::ssize(bytes), kAlignment));
    append(contents);
  }
  void text(const char* characters) {
    part(std::as_bytes(std::span(characters, std::strlen(characters) + 1)));
  }
  void append(std::span<const std::byte> more) { bytes.insert(bytes.end(), more.begin(), more.end()); }
};

struct BundleReader {
  const std::byte* start;
  int64_t offset = 0;

  uint64_t number() {
    uint64_t value = 0;
    std::memcpy(&value, start + offset, sizeof value);
    offset += sizeof value;
    return value;
  }
  std::span<const std::byte> part() {
    const auto size = static_cast<int64_t>(number());
    offset = round_up(offset, kAlignment) + size;
    return {start + offset - size, start + offset};
  }
  const char* text() { return text_of(part()).data(); }
};

}  // namespace

Bytes Bundle::serialize() const {
  BundleWriter writer;
  writer.number(kBundleVersion);
  writer.number(models.size());
  for (const Model& model : models) {
    writer.text(model.name);
    writer.number(model.options.size());
    for (const char* option : model.options) writer.text(option);
    writer.number(model.fingerprint);
    writer.part(model.plan);
  }
  writer.number(tuning.size());
  for (const auto& [key, entry] : tuning) {
    writer.number(key);
    writer.part(entry.bytes());
  }
  return std::move(writer.bytes);
}

Result<Bundle> Bundle::at(const void* start) {
  BundleReader reader{static_cast<const std::byte*>(start)};
  if (reader.number() != kBundleVersion)
    return unsupported("the package is from another version of edgewise than the runtime that was linked")
        .hint("make all of an application's packages with one version");
  Bundle bundle;
  bundle.models.resize(reader.number());
  for (Model& model : bundle.models) {
    model.name = reader.text();
    model.options.resize(reader.number());
    for (const char*& option : model.options) option = reader.text();
    model.fingerprint = reader.number();
    model.plan = reader.part();
  }
  bundle.tuning.resize(reader.number());
  for (auto& [key, entry] : bundle.tuning) {
    key = reader.number();
    const FileBytes bytes = FileBytes::of_static(reader.part());
    entry = Tensor({DType::kUint8, {std::ssize(bytes.bytes())}}, bytes.share(0));
  }
  return bundle;
}

}  // namespace edgewise::embed
