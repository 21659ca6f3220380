#include "workflow/sweep/output.h"

#include "workflow/results/json.h"
#include "workflow/results/results_file.h"
#include "workflow/steps/quantize.h"
#include "workflow/sweep/output_folder.h"

namespace edgewise {
namespace {

Result<SweepResults> read_results(const Path& file) { return EW_TRY(ResultsFile::open(file)).sweep; }

}  // namespace

SweepOutput::SweepOutput(const Path& folder, const std::vector<std::string>& reports,
                         const ReportWriter& writer)
    : folder_(folder), reports_{folder / "report.html"}, writer_(writer) {
  reports_.insert(reports_.end(), reports.begin(), reports.end());
}

// An empty file, such as `mktemp` makes, may be replaced too.
bool SweepOutput::is_own_file(const Path& file) const {
  std::error_code unknown;
  return writer_.is_report(file) || is_results_file(file) || std::filesystem::file_size(file, unknown) == 0;
}

std::vector<Path> SweepOutput::earlier_variants() const {
  std::vector<Path> files;
  const auto add = [&](const Path& listed, const std::string& sha256) {
    const Result<FileBytes> file = FileBytes::open(folder_ / listed.filename());
    const bool is_unchanged = file.ok() && sha256_of_file(*file) == sha256;
    if (is_unchanged) files.push_back(folder_ / listed.filename());
    return is_unchanged;
  };
  for (const Path& results : {results_file(), previous_file()}) {
    const Result<SweepResults> sweep = read_results(results);
    if (!sweep.ok()) continue;
    for (const ModelResults& model : sweep->models) {
      for (const VariantResult& row : model.variants) {
        if (row.quantized && add(row.model, row.quantized->model.sha256))
          files.push_back(external_data_path(files.back()));
        if (!row.compiled || !add(row.artifact, row.compiled->artifact.sha256)) continue;
        for (const Path& other : row.other_files) files.push_back(folder_ / other.filename());
      }
    }
  }
  return files;
}

// The last finished sweep's results outlast this one's start, and can be compared with. A part of a sweep
// does not displace a whole one.
Result<void> SweepOutput::back_up_results() const {
  const Result<SweepResults> last = read_results(results_file());
  if (!last.ok() || !last->is_complete) return {};
  if (is_file(previous_file())) {
    const Result<SweepResults> previous = read_results(previous_file());
    if (!previous.ok())
      return invalid("{}: writing here would overwrite a file that no sweep wrote", previous_file().string());
    if (last->is_filtered && !previous->is_filtered) return {};
  }
  return write_file(previous_file(), EW_TRY(FileBytes::open(results_file())).bytes());
}

void SweepOutput::invalidate_previous(const Error& reason, std::span<const Path> inputs) const {
  const Descriptor lock = try_lock_folder(folder_);
  if (!lock.is_open() && is_folder(folder_)) return;
  FileSet kept;
  kept.add(inputs);
  if (!has_saved_ && is_results_file(results_file()) && !kept.find(results_file()) &&
      !kept.find(previous_file()) && back_up_results().ok())
    (void)write_file(results_file(), as_json(reason));

  OutputFolder folder(folder_, writer_.is_report);
  std::vector<Path> reports = folder.files();
  reports.insert(reports.end(), reports_.begin(), reports_.end());
  for (const Path& report : reports) {
    if (!is_file(report) || !writer_.check_format(report).ok() || !folder.check({&report, 1}).ok()) continue;
    if (extension_of(report) == ".xml") {
      const bool is_listed = folder.has_manifest() && folder.reserve({&report, 1}).ok();
      (void)write_file(report, writer_.junit_of_failure(reason));
      if (is_listed) (void)folder.commit();
    } else if (std::error_code ignored; !has_saved_) {
      std::filesystem::remove(report, ignored);
    }
  }
}

// The reports are written at the start too, so that one which cannot be is soon known.
Result<void> SweepOutput::save(const SweepResults& results, bool is_last) {
  const bool is_first = !has_saved_;
  if (is_first) EW_TRY(back_up_results());
  EW_TRY(write_file(results.file, as_json(results)));
  has_saved_ = true;
  if (!is_first && !is_last) return {};

  for (const Path& report : reports_) {
    const Result<void> written = writer_.write(results, report);
    if (!written.ok() && !is_last) return written.error();
    if (!written.ok()) report_error_ = written.error();
  }
  return {};
}

}  // namespace edgewise
