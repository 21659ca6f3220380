// A sweep's results, in each format. Names from models, labels and devices stay text in all of them.
#pragma once

#include "report/sheet.h"
#include "report/sweep/saved.h"

namespace edgewise {

struct ReportFormat {
  std::string_view name, extension;
  std::string (*text)(const saved::Sweep& sweep);  // null for a workbook
  std::string_view mark;                           // text that every such file holds
};

std::span<const ReportFormat> report_formats();
// By the file's extension.
Result<const ReportFormat*> report_format_of(const Path& file);
Result<void> write_report(const saved::Sweep& sweep, const Path& file);

// Whether the file is a report in the format of its extension. Any workbook passes.
bool is_report(const Path& file);
// results.json or an error, without the user's images, and with each absolute path cut to its last name.
std::string without_private_data(std::string_view json);

// One file defines each.
std::string terminal_report(const saved::Sweep& sweep);
std::string html_report(const saved::Sweep& sweep);
std::string markdown_report(const saved::Sweep& sweep);
std::string junit_report(const saved::Sweep& sweep);
std::string junit_report(const Error& error);  // of a sweep that stopped early

std::string openmetrics_report(const saved::Sweep& sweep);
// The variants first, and then their layers, their classes, and how they were measured.
std::vector<Sheet> report_sheets(const saved::Sweep& sweep);

}  // namespace edgewise
