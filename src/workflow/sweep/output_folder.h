// A sweep replaces or removes only what a sweep wrote. A manifest in the folder names those files with the
// hashes of their contents, so one that the user has put there, or changed, is never lost.
#pragma once

#include <map>
#include <set>

#include "base/descriptor.h"
#include "base/file.h"
#include "base/progress.h"

namespace edgewise {

// Two sweeps in one folder would measure each other's files. The kernel frees the lock, however its holder
// ends.
Descriptor wait_for_folder(const Path& folder, const Notice& notice);
// Not open where the folder is missing, or another sweep has it.
Descriptor try_lock_folder(const Path& folder);

// Files by their identity, and not by their names. A lookup is quick however many there are.
class FileSet {
 public:
  void add(std::span<const Path> files);
  // The path that the file was added under, or null.
  const Path* find(const Path& file) const;

 private:
  std::map<std::pair<uint64_t, uint64_t>, Path> by_inode_;
};

// The folder must be locked while anything is changed.
class OutputFolder {
 public:
  // `is_recognized` knows a sweep's file by its contents, where the manifest lacks it.
  OutputFolder(Path folder, std::function<bool(const Path&)> is_recognized);

  bool has_manifest() const { return !hashes_.empty(); }
  // For files that a sweep is known to have written, though it kept no manifest.
  void register_existing(std::span<const Path> files);
  // The files on the manifest that are in the folder, and unchanged.
  std::vector<Path> files() const;

  // Fails if one of the files exists, and no sweep wrote it.
  Result<void> check(std::span<const Path> files) const;
  // check(), and then adds the files to the manifest. Call it before writing, since a sweep may be killed.
  Result<void> reserve(std::span<const Path> files);
  bool is_reserved(const Path& file) const;
  // Whether the file has the contents that an earlier sweep left.
  bool is_unchanged(const Path& file) const;
  // Records the reserved files' hashes in the manifest.
  Result<void> commit();

 private:
  // A path from the folder, or an absolute one for a report that lies elsewhere.
  std::string name_of(const Path& file) const;
  bool is_listed(const Path& file) const;
  Result<void> save() const;

  Path folder_;
  std::function<bool(const Path&)> is_recognized_;
  std::map<std::string, std::string> hashes_;  // by name
  std::set<std::string> known_hashes_, reserved_;
};

}  // namespace edgewise
