// Tables for spreadsheets. Text goes through printable(), and is never taken for a formula.
#pragma once

#include "base/file.h"
#include "report/column.h"

namespace edgewise {

struct Sheet {
  std::string name;
  std::vector<std::string> header;
  std::vector<std::vector<Cell>> rows;  // missing cells are blank

  // An empty sheet, whose header is the keys of `example`.
  static Sheet for_columns(std::string name, const ColumnList& example);
  void add_columns(const ColumnList& columns);
};

// RFC 4180, in UTF-8.
std::string as_csv(const Sheet& sheet);

// An XLSX file, whole or not at all.
Result<void> write_workbook(const Path& path, std::span<const Sheet> sheets);

}  // namespace edgewise
