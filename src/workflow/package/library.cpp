#include "workflow/package/library.h"

#include <elf.h>

#include <cstring>

#include "base/tensor.h"

namespace edgewise::package {
namespace {

using namespace std::string_view_literals;

struct Elf32 {
  using Header = Elf32_Ehdr;
  using Section = Elf32_Shdr;
  using Symbol = Elf32_Sym;
};

struct Elf64 {
  using Header = Elf64_Ehdr;
  using Section = Elf64_Shdr;
  using Symbol = Elf64_Sym;
};

struct ArchiveMember {
  std::string name;
  std::span<const std::byte> bytes;
  std::vector<std::string> symbols;  // that it defines
};

Error not_an_object() { return device_failure("it is damaged").hint("build or install edgewise again"); }

template <class T>
Result<T> record_at(std::span<const std::byte> file, uint64_t offset) {
  if (offset > file.size() || sizeof(T) > file.size() - offset) return not_an_object();
  T record;
  std::memcpy(&record, file.data() + offset, sizeof record);
  return record;
}

// Returns the offset of the appended bytes.
size_t append_aligned(Bytes& file, std::span<const std::byte> bytes, int64_t alignment) {
  file.resize(round_up(std::ssize(file), alignment));
  file.insert(file.end(), bytes.begin(), bytes.end());
  return file.size() - bytes.size();
}

template <class Elf>
Result<std::vector<std::string>> defined_symbols(std::span<const std::byte> file,
                                                 const typename Elf::Header& header) {
  using Section = typename Elf::Section;
  using Symbol = typename Elf::Symbol;
  const auto section = [&](uint64_t index) {
    return record_at<Section>(file, header.e_shoff + index * sizeof(Section));
  };
  std::vector<std::string> names;
  for (uint64_t index = 0; index < header.e_shnum; ++index) {
    const Section table = EW_TRY(section(index));
    if (table.sh_type != SHT_SYMTAB) continue;
    const uint64_t strings = EW_TRY(section(table.sh_link)).sh_offset;
    for (uint64_t i = table.sh_info; i < table.sh_size / sizeof(Symbol); ++i) {  // those before are local
      const Symbol symbol = EW_TRY(record_at<Symbol>(file, table.sh_offset + i * sizeof(Symbol)));
      const std::string_view rest =
          text_of(file).substr(std::min<uint64_t>(strings + symbol.st_name, file.size()));
      if (symbol.st_shndx != SHN_UNDEF) names.emplace_back(rest.substr(0, rest.find('\0')));
    }
  }
  if (names.empty()) return not_an_object();
  return names;
}

// `header` is another object's, and says which CPU and calling convention this one is for.
template <class Elf>
Bytes data_object(typename Elf::Header header, const std::string& name, std::span<const std::byte> data) {
  enum : uint16_t { kData = 1, kStrings, kSymbols, kStackNote, kSections };
  const std::string strings = std::string("\0.rodata\0.strtab\0.symtab\0.note.GNU-stack\0"sv) + name + '\0';
  typename Elf::Symbol symbols[2]{};
  symbols[1].st_name = strings.size() - name.size() - 1;
  symbols[1].st_info = ELF64_ST_INFO(STB_GLOBAL, STT_OBJECT);
  symbols[1].st_shndx = kData;
  symbols[1].st_size = data.size();

  Bytes file(sizeof header);
  typename Elf::Section sections[kSections]{};
  const auto add = [&](int index, const char* section_name, uint32_t type, std::span<const std::byte> bytes,
                       int alignment) {
    sections[index].sh_name = strings.find(section_name);
    sections[index].sh_type = type;
    sections[index].sh_offset = append_aligned(file, bytes, alignment);
    sections[index].sh_size = bytes.size();
    sections[index].sh_addralign = alignment;
  };
  add(kData, ".rodata", SHT_PROGBITS, data, kAlignment);
  add(kStrings, ".strtab", SHT_STRTAB, bytes_of(strings), 1);
  add(kSymbols, ".symtab", SHT_SYMTAB, std::as_bytes(std::span(symbols)), 8);
  add(kStackNote, ".note.GNU-stack", SHT_PROGBITS, {},
      1);  // without it, the application's stack is executable
  sections[kData].sh_flags = SHF_ALLOC;
  sections[kSymbols].sh_link = kStrings;
  sections[kSymbols].sh_info = 1;
  sections[kSymbols].sh_entsize = sizeof symbols[0];

  header.e_shoff = append_aligned(file, std::as_bytes(std::span(sections)), 8);
  header.e_shnum = kSections;
  header.e_shstrndx = kStrings;
  std::memcpy(file.data(), &header, sizeof header);
  return file;
}

// GNU's `ar` format, which starts with an index of symbols. It has no dates or owners.
Bytes archive_of(std::span<const ArchiveMember> members) {
  constexpr std::string_view kMagic = "!<arch>\n";
  constexpr int64_t kHeaderBytes = 60;
  const auto big_endian = [](int64_t n) {
    return std::string{char(n >> 24), char(n >> 16), char(n >> 8), char(n)};
  };
  std::string names;
  int64_t count = 0;
  for (const ArchiveMember& member : members) {
    for (const std::string& symbol : member.symbols) names += symbol + '\0';
    count += std::ssize(member.symbols);
  }
  names.resize(round_up(std::ssize(names), 2));
  std::string index = big_endian(count);
  int64_t offset = std::ssize(kMagic) + kHeaderBytes + 4 * (1 + count) + std::ssize(names);
  for (const ArchiveMember& member : members) {
    for (size_t i = 0; i < member.symbols.size(); ++i) index += big_endian(offset);
    offset += kHeaderBytes + round_up(std::ssize(member.bytes), 2);
  }

  Bytes file;
  append_aligned(file, bytes_of(kMagic), 1);
  const auto add = [&](const std::string& name, std::span<const std::byte> bytes) {
    append_aligned(
        file,
        bytes_of(fmt::format("{:16}{:<12}{:<6}{:<6}{:<8}{:<10}`\n", name + "/", 0, 0, 0, 644, bytes.size())),
        2);
    append_aligned(file, bytes, 1);
  };
  add("", bytes_of(index + names));
  for (const ArchiveMember& member : members) add(member.name, member.bytes);
  return file;
}

template <class Elf>
Result<Bytes> library_of(std::span<const std::byte> runtime, const std::string& symbol,
                         std::span<const std::byte> data) {
  const auto header = EW_TRY(record_at<typename Elf::Header>(runtime, 0));
  if (header.e_type != ET_REL) return not_an_object();
  const Bytes models = data_object<Elf>(header, symbol, data);
  const ArchiveMember members[] = {{"edgewise.o", runtime, EW_TRY(defined_symbols<Elf>(runtime, header))},
                                   {"models.o", models, {symbol}}};
  return archive_of(members);
}

}  // namespace

Result<Bytes> static_library(std::span<const std::byte> runtime, const std::string& symbol,
                             std::span<const std::byte> data) {
  if (runtime.size() < EI_NIDENT || !text_of(runtime).starts_with(ELFMAG)) return not_an_object();
  return runtime[EI_CLASS] == std::byte{ELFCLASS32} ? library_of<Elf32>(runtime, symbol, data)
                                                    : library_of<Elf64>(runtime, symbol, data);
}

}  // namespace edgewise::package
