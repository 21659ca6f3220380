#pragma once

#include "base/file.h"

namespace edgewise::runner {

// A temporary folder for one engine. It is locked while in use, so that a folder left by a killed runner can
// be recognised and removed.
class WorkFolder {
 public:
  // In the system's temporary folder if `parent` is empty.
  static Result<std::unique_ptr<WorkFolder>> make(Path parent);
  static void remove_abandoned(const Path& parent);

  WorkFolder(Path path, Descriptor lock) : path_(std::move(path)), lock_(std::move(lock)) {}
  WorkFolder(const WorkFolder&) = delete;
  WorkFolder& operator=(const WorkFolder&) = delete;
  ~WorkFolder();

  const Path& path() const { return path_; }

 private:
  Path path_;
  Descriptor lock_;
};

// Removes a file, or a folder and its contents. Links are not followed.
bool remove_tree(const Path& path);

}  // namespace edgewise::runner
