#include "report/sweep/reports.h"

#include "base/text.h"

namespace edgewise {
namespace {

constexpr ReportFormat kReportFormats[] = {
    {"text", ".txt", terminal_report, "\nResults are in"},
    {"html", ".html", html_report, "<h1>edgewise report</h1>"},
    {"markdown", ".md", markdown_report, "\nMeasured by edgewise "},
    {"csv", ".csv", [](const saved::Sweep& sweep) { return as_csv(report_sheets(sweep)[0]); },
     "model,recipe,device,backend,status,"},
    {"xlsx", ".xlsx", nullptr, "xl/workbook.xml"},
    {"junit", ".xml", junit_report, "<testsuites name=\"edgewise\">"},
    {"openmetrics", ".prom", openmetrics_report, "# TYPE edgewise_ok "},
};

}  // namespace

std::span<const ReportFormat> report_formats() { return kReportFormats; }

Result<const ReportFormat*> report_format_of(const Path& file) {
  for (const ReportFormat& format : kReportFormats) {
    if (format.extension == extension_of(file)) return &format;
  }
  return invalid("{}: the format is not known", file.string())
      .hint("end the name in one of {}",
            join(kReportFormats, [](const ReportFormat& format) { return format.extension; }));
}

bool is_report(const Path& file) {
  const Result<const ReportFormat*> format = report_format_of(file);
  const Result<FileBytes> contents = FileBytes::open(file);
  return format.ok() && contents.ok() && contents->text().find((*format)->mark) != std::string_view::npos;
}

Result<void> write_report(const saved::Sweep& sweep, const Path& file) {
  const ReportFormat& format = *EW_TRY(report_format_of(file));
  return format.text ? write_file(file, format.text(sweep)) : write_workbook(file, report_sheets(sweep));
}

}  // namespace edgewise
