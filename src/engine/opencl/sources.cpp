#include "engine/opencl/sources.h"

#include <array>
#include <cstdint>
#include <map>

namespace edgewise::opencl {
namespace {

// Keeps the kernels from being read straight out of an application. Not encryption. It is its own inverse.
constexpr void scramble(char* text, size_t size) {
  uint32_t state = 0x65646765;
  for (char* end = text + size; text != end; ++text) {
    state = state * 1664525 + 1013904223;
    *text = static_cast<char>(*text ^ static_cast<char>(state >> 24));
  }
}

template <size_t N>
consteval std::array<char, N - 1> scrambled(const char (&plain)[N]) {
  std::array<char, N - 1> text{};
  std::string_view(plain, N - 1).copy(text.data(), N - 1);
  scramble(text.data(), text.size());
  return text;
}

std::map<std::string, std::string> source_files() {
  std::map<std::string, std::string> files;
#define ROW(name, text)                             \
  {                                                 \
    static constexpr auto kText = scrambled(text);  \
    files[name].assign(kText.data(), kText.size()); \
  }
#include <opencl_sources.inc>
#undef ROW
  for (auto& [name, text] : files) scramble(text.data(), text.size());
  return files;
}

// Expands #include lines, since a driver has no folder to find the files in.
std::string with_includes(const std::map<std::string, std::string>& files, const std::string& name) {
  constexpr std::string_view kStart = "#include \"";
  std::string text = files.at(name);
  for (size_t at = text.find(kStart); at != std::string::npos; at = text.find(kStart)) {
    const size_t first = at + kStart.size(), end = text.find('"', first);
    text.replace(at, end + 1 - at, with_includes(files, text.substr(first, end - first)));
  }
  return text;
}

}  // namespace

std::string source_of(std::string_view kernel) {
  const std::map<std::string, std::string> files = source_files();
  return with_includes(files, "tensors.cl") + with_includes(files, std::string(kernel) + ".cl");
}

std::string all_sources() {
  std::string all;
  for (const auto& [name, text] : source_files()) all += text;
  return all;
}

}  // namespace edgewise::opencl
