// A sweep's results, in each format. Names from models, labels and devices stay text in all of them.
#pragma once

#include "report/sheet.h"
#include "report/sweep/saved.h"

namespace edgewise {

struct ReportFormat {
  std::string_view name, extension;
  std::string (*text)(const saved::Sweep& sweep);  // null for a workbook
  // How every such file starts, and how its last line does. Both are empty where nothing tells it from a
  // user's own.
  std::string_view start, last_line;
};

std::span<const ReportFormat> report_formats();
// By the file's extension.
Result<const ReportFormat*> report_format_of(const Path& file);
Result<void> write_report(const saved::Sweep& sweep, const Path& file);

// Whether the file, from its start to its end, is a report in the format of its extension.
bool is_report(const Path& file);
// results.json or an error, without the user's images, and with each absolute path cut to its last name.
std::string without_private_data(std::string_view json);

inline constexpr std::string_view kJunitStart =
    "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites name=\"edgewise\">\n";
inline constexpr std::string_view kPageStart = R"(<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; img-src data:; style-src 'unsafe-inline'; script-src 'unsafe-inline'">
<title>edgewise: )";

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
