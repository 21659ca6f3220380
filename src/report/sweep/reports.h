// A sweep's results, in each format. Names from models, labels and devices stay text in all of them.
#pragma once

#include "report/sheet.h"
#include "workflow/results/results.h"

namespace edgewise {

struct ReportFormat {
  std::string_view name, extension;
  std::string (*text)(const SweepResults& sweep);  // null for a workbook
  // How such a file, and its last line, always start. Both are empty where nothing tells the report from a
  // user's own file.
  std::string_view start, last_line;
};

std::span<const ReportFormat> report_formats();
// By the file's extension.
Result<const ReportFormat*> report_format_of(const Path& file);
Result<void> write_report(const SweepResults& sweep, const Path& file);

// Whether the file, from its start to its end, is a report in the format of its extension.
bool is_report(const Path& file);
inline constexpr std::string_view kJunitStart =
    "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites name=\"edgewise\">\n";
inline constexpr std::string_view kPageStart = R"(<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; img-src data:; style-src 'unsafe-inline'; script-src 'unsafe-inline'">
<title>edgewise: )";

std::string terminal_report(const SweepResults& sweep);
std::string html_report(const SweepResults& sweep);
std::string markdown_report(const SweepResults& sweep);
std::string junit_report(const SweepResults& sweep);
std::string junit_report(const Error& error);  // of a sweep that stopped early

std::string openmetrics_report(const SweepResults& sweep);
// The variants first, and then their layers, their classes, and how they were measured.
std::vector<Sheet> report_sheets(const SweepResults& sweep);

}  // namespace edgewise
