// A content-addressed store of the blobs that the host has sent. Every user of a file checks its hash first,
// so nothing here syncs to the disk, and a power cut costs an upload at worst.
#pragma once

#include <map>
#include <set>

#include "runner/messages.h"

namespace edgewise::runner {

class Store {
 public:
  // Keeps at most `limit` bytes in `folder`. A file that has no room there, or any file if `folder` is empty,
  // is held in memory while it is in use.
  Store(Path folder, int64_t limit) : folder_(std::move(folder)), limit_(limit) {}

  // Rescans the folder, since other hosts share it, and brings it within the limit. Returns how much the
  // store could hold beside `pinned`, which is never evicted.
  int64_t trim(const Hash& pinned);

  // Makes room by evicting the least recently used files, except those `in_use`.
  Result<UploadStatus> offer(const BeginUpload& offer, const std::set<Hash>& in_use);
  Result<void> append(std::span<const std::byte> part);

  // A missing file is a transient error, since the host will send it again.
  Result<Descriptor> open(const Hash& key);
  void drop(const Hash& key);
  // Removes the stored files, and then the folder if nothing else is there. Returns the files' sizes.
  std::vector<int64_t> clean();

 private:
  struct Entry {
    int64_t bytes;
    int64_t used;       // a later use has a larger number
    Descriptor memory;  // not open for a file on the disk
  };
  using Entries = std::map<std::string, Entry>;  // by file name
  struct Upload {
    BeginUpload offer;
    int64_t received;
    Descriptor file;
    bool is_in_memory;
  };

  void rescan();
  int64_t spare_bytes() const;
  void erase(Entries& entries, const std::string& name);
  bool shrink(Entries& entries, int64_t bytes, const std::set<Hash>& pinned);
  std::optional<Upload> start_on_disk(const BeginUpload& offer, std::set<Hash> pinned);
  Result<Upload> start_in_memory(const BeginUpload& offer, const std::set<Hash>& pinned);
  Error abandon_upload();

  Path folder_;
  int64_t limit_;
  Entries on_disk_, in_memory_;
  int64_t uses_ = 0;
  std::optional<Upload> upload_;
  bool has_failed_ = false;  // a write failed, though the disk claimed to have room
};

}  // namespace edgewise::runner
