// Tables for spreadsheets. Text goes through printable(), and is never taken for a formula.
#pragma once

#include <span>
#include <string>
#include <variant>
#include <vector>

#include "base/file.h"

namespace edgewise {

// Empty text, and a number that is not finite, leave the cell blank.
using Cell = std::variant<std::string, int64_t, double>;

struct Sheet {
  std::string name;
  std::vector<std::string> header;
  std::vector<std::vector<Cell>> rows;  // missing cells are blank
};

// RFC 4180, in UTF-8.
std::string as_csv(const Sheet& sheet);

// An XLSX file, whole or not at all.
Result<void> write_workbook(const Path& path, std::span<const Sheet> sheets);

}  // namespace edgewise
