#include "report/sheet.h"

#include <unistd.h>
#include <xlsxwriter.h>

#include <cerrno>
#include <cstring>

#include "base/descriptor.h"
#include "base/shared_library.h"
#include "base/text.h"

namespace edgewise {
namespace {

std::string csv_field(const Cell& cell) {
  if (cell.is_number) return cell.text;
  std::string text = printable(cell.text);
  // CSV has no types. An apostrophe is how spreadsheets are told that what follows is no formula.
  const size_t first = text.find_first_not_of(' ');
  if (first != std::string::npos && std::strchr("=+-@", text[first])) text.insert(0, "'");
  if (text.find_first_of(",;\"") == std::string::npos) return text;
  std::string quoted = "\"";
  for (const char letter : text) quoted.append(letter == '"' ? 2 : 1, letter);
  return quoted + '"';
}

std::string csv_line(std::vector<Cell> cells, size_t columns) {
  cells.resize(columns);
  std::string line;
  for (const Cell& cell : cells) line += csv_field(cell) + ',';
  return line.replace(line.size() - 1, 1, "\r\n");
}

// Cut, between characters, to the most that a cell holds.
std::string workbook_text(std::string_view text) {
  constexpr size_t kLongestCell = 32767;
  std::string safe = printable(text);
  size_t kept = std::min<size_t>(safe.size(), kLongestCell);
  while ((safe[kept] & 0xc0) == 0x80) --kept;
  return safe.erase(kept);
}

Result<void> fill_worksheet(const SharedLibrary& library, lxw_worksheet* page, lxw_format* bold,
                            const Sheet& sheet) {
  EW_IMPORT(library, worksheet_write_string);
  EW_IMPORT(library, worksheet_write_number);
  EW_IMPORT(library, worksheet_set_column);
  EW_IMPORT(library, worksheet_freeze_panes);
  if (sheet.rows.size() >= LXW_ROW_MAX || sheet.header.size() > LXW_COL_MAX)
    return invalid("the sheet '{}' is too large for a workbook", sheet.name)
        .hint("write a .csv or .json file");
  constexpr size_t kWidestColumn = 48, kNumberWidth = 13;
  bool is_written = true;
  for (size_t column = 0; column < sheet.header.size(); ++column) {
    size_t width = 0;
    const auto write = [&](size_t row, const Cell& cell, lxw_format* format) {
      const lxw_error error =
          cell.is_number
              ? worksheet_write_number(page, row, column, *cell.number, format)
              : worksheet_write_string(page, row, column, workbook_text(cell.text).c_str(), format);
      is_written &= error == LXW_NO_ERROR;
      const bool is_long_number =
          cell.is_number && (cell.text.size() > 4 || cell.text.find('.') != std::string::npos);
      width = std::max(width, is_long_number ? kNumberWidth : cell.text.size());
    };
    write(0, sheet.header[column], bold);
    for (size_t row = 0; row < sheet.rows.size(); ++row) {
      if (column < sheet.rows[row].size()) write(row + 1, sheet.rows[row][column], nullptr);
    }
    worksheet_set_column(page, column, column, std::min(width, kWidestColumn) + 2, nullptr);
  }
  worksheet_freeze_panes(page, 1, 1);
  if (!is_written) return device_failure("libxlsxwriter could not fill the sheet '{}'", sheet.name);
  return {};
}

Result<FileBytes> make_workbook(const std::string& scratch, std::span<const Sheet> sheets) {
  const SharedLibrary library = EW_TRY(SharedLibrary::open(EDGEWISE_XLSXWRITER));
  EW_IMPORT(library, workbook_new);
  EW_IMPORT(library, workbook_add_worksheet);
  EW_IMPORT(library, workbook_add_format);
  EW_IMPORT(library, workbook_close);
  EW_IMPORT(library, lxw_workbook_free);
  EW_IMPORT(library, format_set_bold);
  EW_IMPORT(library, lxw_strerror);
  std::unique_ptr<lxw_workbook, void (*)(lxw_workbook*)> workbook(workbook_new(scratch.c_str()),
                                                                  lxw_workbook_free);
  lxw_format* bold = workbook ? workbook_add_format(workbook.get()) : nullptr;
  if (!bold) return device_failure("libxlsxwriter could not start a workbook");
  format_set_bold(bold);
  for (const Sheet& sheet : sheets) {
    lxw_worksheet* page = workbook_add_worksheet(workbook.get(), sheet.name.c_str());
    if (!page) return device_failure("libxlsxwriter could not add the sheet '{}'", sheet.name);
    EW_TRY(fill_worksheet(library, page, bold, sheet));
  }
  errno = 0;
  const lxw_error error = workbook_close(workbook.release());
  // The library writes the parts to files of its own first, and does not notice where that fails.
  if (errno == ENOSPC || errno == EFBIG || errno == EDQUOT)
    return invalid("cannot write: {}", std::strerror(errno));
  if (error != LXW_NO_ERROR) return invalid("cannot write: {}", lxw_strerror(error));
  return FileBytes::open(scratch);
}

}  // namespace

Sheet Sheet::for_columns(std::string name, const ColumnList& example) {
  Sheet sheet{std::move(name)};
  for (const Column& column : example) {
    if (!column.key.empty()) sheet.header.emplace_back(column.key);
  }
  return sheet;
}

void Sheet::add_columns(const ColumnList& columns) {
  rows.emplace_back();
  for (const Column& column : columns) {
    if (!column.key.empty()) rows.back().push_back(column.value);
  }
}

std::string as_csv(const Sheet& sheet) {
  std::string text = csv_line({sheet.header.begin(), sheet.header.end()}, sheet.header.size());
  for (const std::vector<Cell>& row : sheet.rows) text += csv_line(row, sheet.header.size());
  return text;
}

Result<void> write_workbook(const Path& path, std::span<const Sheet> sheets) {
  // The library writes only to a named file.
  std::error_code missing;
  const Path folder = std::filesystem::temp_directory_path(missing);
  std::string scratch = (missing ? "/tmp" : folder) / "edgewise-XXXXXX";
  if (!Descriptor(mkstemp(scratch.data())).is_open())
    return invalid("{}: cannot write: {}", scratch, std::strerror(errno))
        .hint("set TMPDIR to a writable folder");
  const Result<FileBytes> workbook = make_workbook(scratch, sheets).within("{}", path.string());
  unlink(scratch.c_str());
  return write_file(path, EW_TRY(workbook).bytes());
}

}  // namespace edgewise
