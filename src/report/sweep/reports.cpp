#include "report/sweep/reports.h"

#include "base/text.h"
#include "host/text_file.h"

namespace edgewise {
namespace {

constexpr ReportFormat kReportFormats[] = {
    {"text", ".txt", terminal_report},
    {"html", ".html", html_report, kPageStart, "</html>"},
    {"markdown", ".md", markdown_report, "## ", "Measured by edgewise "},
    {"csv", ".csv", [](const SweepResults& sweep) { return as_csv(report_sheets(sweep)[0]); },
     "model,recipe,device,backend,status,"},
    {"xlsx", ".xlsx", nullptr},
    {"junit", ".xml", junit_report, kJunitStart, "</testsuites>"},
    {"openmetrics", ".prom", openmetrics_report, "# TYPE edgewise_ok ", "# EOF"},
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
  if (!format.ok() || !contents.ok() || (*format)->start.empty() ||
      !contents->text().starts_with((*format)->start))
    return false;
  const std::string_view text = trim_blanks(contents->text());
  return text.substr(text.rfind('\n') + 1).starts_with((*format)->last_line);
}

Result<void> write_report(const SweepResults& sweep, const Path& file) {
  const ReportFormat& format = *EW_TRY(report_format_of(file));
  return format.text ? write_file(file, format.text(sweep)) : write_workbook(file, report_sheets(sweep));
}

}  // namespace edgewise
