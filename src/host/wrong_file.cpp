#include "host/wrong_file.h"

namespace edgewise {
namespace {

struct WrongFile {
  std::string_view start, what, remedy;
};

constexpr WrongFile kWrongFiles[] = {
    {"version https://git-lfs", "a Git LFS pointer, not the data", "fetch the data with `git lfs pull`"},
    {"<!DOCTYPE", "a web page", "download the raw file"},
    {"<!doctype", "a web page", "download the raw file"},
    {"PK\x03\x04", "a ZIP archive or a workbook", "unpack an archive, or save a workbook as CSV"},
    {"\x1f\x8b", "a gzip file", "unpack it first"},
    {"```", "Markdown, with a code fence around its text", "remove the lines that start with ```"},
    {"\x80\x02}", "a Python pickle", "for CIFAR, download the binary version"},
};

}  // namespace

std::optional<Error> diagnose_wrong_file(std::string_view contents) {
  if (contents.empty()) return invalid("the file is empty").hint("copy or download it again");
  for (const WrongFile& kind : kWrongFiles) {
    if (contents.starts_with(kind.start)) return invalid("is {}", kind.what).hint("{}", kind.remedy);
  }
  return std::nullopt;
}

}  // namespace edgewise
