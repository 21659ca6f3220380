// An .npz file is a ZIP archive of .npy files. minizip gives the offset of an uncompressed member, which is
// then used in place. libarchive does not, and would read through it.
#include <fcntl.h>
#include <minizip/unzip.h>
#include <unistd.h>

#include <cerrno>
#include <cstring>

#include "base/environment.h"
#include "base/private_files.h"
#include "base/text.h"
#include "evaluation/data/readers/arrays.h"

namespace edgewise {
namespace {

Error damaged_archive() {
  return invalid("the .npz file is truncated or damaged").hint("copy or save it again");
}

// minizip reads the mapped bytes as a stdio stream, which it closes.
unzFile open_zip(const FileBytes& file) {
  zlib_filefunc64_def functions{};
  fill_fopen64_filefunc(&functions);
  functions.zopen64_file = [](void* /*opaque*/, const void* source, int /*mode*/) -> void* {
    const std::string_view bytes = static_cast<const FileBytes*>(source)->text();
    return fmemopen(const_cast<char*>(bytes.data()), bytes.size(), "r");
  };
  return unzOpen2_64(&file, &functions);
}

// A file that is deleted when it is closed. /tmp is the last choice, since /tmp is often held in memory.
Descriptor temporary_file() {
  const Result<Path> cache = cache_folder("unpacked");
  std::error_code ignored;
  if (cache.ok()) create_private_folders(*cache);
  for (const Path& folder : {cache.ok() ? *cache : Path(), std::filesystem::temp_directory_path(ignored)}) {
    std::string name = folder / "edgewise-XXXXXX";
    Descriptor file(folder.empty() ? -1 : mkostemp(name.data(), O_CLOEXEC));
    if (file.is_open() && unlink(name.c_str()) == 0) return file;
  }
  return {};
}

// At most `limit` bytes from `read`, in a temporary file unless they are few.
Result<FileBytes> unpack(uint64_t limit, const std::function<int(std::span<std::byte> block)>& read) {
  Bytes block(std::min<uint64_t>(limit, 4 << 20));
  if (limit == block.size()) return FileBytes::copy_of(std::span(block).first(std::max(read(block), 0)));
  const Descriptor file = temporary_file();
  int count = 0;
  for (uint64_t done = 0; done < limit && (count = read(block)) > 0; done += count) {
    if (file.write_all(std::span(block).first(count))) continue;
    return invalid("cannot unpack {} bytes: {}", limit, std::strerror(errno))
        .hint("set EDGEWISE_CACHE to a folder with room, or save the data uncompressed");
  }
  return FileBytes::map(file);
}

Result<NpyArray> read_member(unzFile archive, const unz_file_info64& member, const FileBytes& file) {
  if (unzOpenCurrentFile(archive) != UNZ_OK) return damaged_archive();
  if (member.compression_method != 0) {
    int status = 0;
    const FileBytes unpacked = EW_TRY(unpack(member.uncompressed_size + 1, [&](std::span<std::byte> block) {
      return status = unzReadCurrentFile(archive, block.data(), block.size());
    }));
    if (status < 0 || unzCloseCurrentFile(archive) != UNZ_OK) return damaged_archive();
    return NpyArray::in(unpacked, unpacked.bytes());
  }

  const uint64_t start = unzGetCurrentFileZStreamPos64(archive), size = file.bytes().size();
  if (start > size || member.uncompressed_size > size - start) return damaged_archive();
  return NpyArray::in(file, file.bytes().subspan(start, member.uncompressed_size));
}

}  // namespace

ArrayPath ArrayPath::of(const Path& path) {
  const size_t mark = path.native().rfind(".npz:");
  if (mark == std::string::npos || is_file(path)) return {path};
  return {path.native().substr(0, mark + 4), path.native().substr(mark + 5)};
}

bool holds_arrays(const FileBytes& file) {
  constexpr size_t kFirstNameAt = 30;
  const std::string_view start = file.text().substr(0, 1024);
  return is_npy(file.bytes()) ||
         (start.starts_with("PK\3\4") && start.find(".npy", kFirstNameAt) != std::string_view::npos);
}

Result<std::vector<NamedArray>> read_arrays(const FileBytes& file, const std::string& key) {
  std::vector<NamedArray> arrays;
  if (!file.text().starts_with("PK")) {
    const NpyArray array = EW_TRY(NpyArray::in(file, file.bytes()));
    return std::vector<NamedArray>{{"", array}};
  }
  const std::unique_ptr<void, decltype(&unzClose)> archive(open_zip(file), unzClose);
  if (!archive) return damaged_archive();
  std::vector<std::string> names;
  for (int status = unzGoToFirstFile(archive.get()); status != UNZ_END_OF_LIST_OF_FILE;
       status = unzGoToNextFile(archive.get())) {
    unz_file_info64 member{};
    char name[1024] = {};
    if (status != UNZ_OK || unzGetCurrentFileInfo64(archive.get(), &member, name, sizeof name - 1, nullptr, 0,
                                                    nullptr, 0) != UNZ_OK)
      return damaged_archive();
    const std::string_view whole = name;
    names.emplace_back(whole.substr(0, whole.size() - (whole.ends_with(".npy") ? 4 : 0)));
    if (key.empty() || key == names.back())
      arrays.push_back(
          {names.back(), read_member(archive.get(), member, file).within("array '{}'", names.back())});
  }
  file.evict(file.bytes());
  if (arrays.empty()) return invalid("it has no array '{}'", key).hint("its arrays are: {}", join(names));
  return arrays;
}

}  // namespace edgewise
