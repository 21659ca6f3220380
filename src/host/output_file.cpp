#include "host/output_file.h"

#include <unistd.h>

namespace edgewise {

Path resolved_path(const Path& path) {
  std::error_code ignored;
  return std::filesystem::weakly_canonical(std::filesystem::absolute(path, ignored), ignored);
}

Result<void> check_output(const Path& output, std::span<const Path> inputs) {
  namespace fs = std::filesystem;
  EW_TRY(refuse_overwrite(output, inputs));
  std::error_code unknown;
  if (!output.has_filename() || (fs::exists(output, unknown) && !fs::is_regular_file(output, unknown))) {
    return invalid("{}: is not a regular file", output.string()).hint("name the file to write");
  }
  Path folder = fs::absolute(output, unknown).parent_path();
  while (folder.has_relative_path() && !fs::exists(folder, unknown)) folder = folder.parent_path();
  if (fs::is_directory(folder, unknown) && access(folder.c_str(), W_OK | X_OK) == 0) return {};
  return invalid("{}: cannot write: {} is not a writable folder", output.string(), folder.string())
      .hint("choose another place");
}

}  // namespace edgewise
