#include "cli/sweep_output.h"

#include "report/sweep/reports.h"
#include "workflow/results/results_file.h"
#include "workflow/sweep/output_folder.h"

namespace edgewise::cli {
namespace {

Result<SweepResults> saved_in(const Path& file) { return EW_TRY(ResultsFile::open(file)).sweep; }

// Nothing is lost with an empty file, as `mktemp` leaves.
bool is_empty_file(const Path& file) {
  std::error_code unknown;
  return std::filesystem::file_size(file, unknown) == 0;
}

}  // namespace

void SweepOutput::describe(SweepRequest& request) const {
  request.is_report = [](const Path& file) {
    return is_report(file) || is_results_file(file) || is_empty_file(file);
  };
  request.earlier_variants = [this] { return earlier_variants(); };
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
    const Result<SweepResults> sweep = saved_in(results);
    if (!sweep.ok()) continue;
    for (const ModelResults& model : sweep->models) {
      for (const VariantResult& row : model.variants) {
        if (row.quantized && add(row.model, row.quantized->model.sha256))
          files.push_back(VariantSource::data_path(files.back()));
        if (!row.compiled || !add(row.artifact, row.compiled->artifact.sha256)) continue;
        for (const Path& other : row.other_files) files.push_back(folder_ / other.filename());
      }
    }
  }
  return files;
}

// The last finished sweep's results outlast this one's start, and can be compared with. A part of a sweep
// does not displace a whole one.
Result<void> SweepOutput::set_aside_finished() const {
  const Result<SweepResults> last = saved_in(results_file());
  if (!last.ok() || !last->is_complete) return {};
  if (is_file(previous_file())) {
    const Result<SweepResults> previous = saved_in(previous_file());
    if (!previous.ok())
      return invalid("{}: writing here would overwrite a file that no sweep wrote", previous_file().string());
    if (last->is_filtered && !previous->is_filtered) return {};
  }
  return write_file(previous_file(), EW_TRY(FileBytes::open(results_file())).bytes());
}

void SweepOutput::withdraw_earlier(const Error& reason, std::span<const Path> inputs) const {
  const Descriptor lock = try_lock_folder(folder_);
  if (!lock.is_open() && is_folder(folder_)) return;
  FileSet kept;
  kept.add(inputs);
  if (!has_saved_ && is_results_file(results_file()) && !kept.find(results_file()) &&
      !kept.find(previous_file()) && set_aside_finished().ok())
    (void)write_file(results_file(), as_json(reason));

  OutputFolder folder(folder_, is_report);
  std::vector<Path> reports = folder.files();
  reports.insert(reports.end(), reports_.begin(), reports_.end());
  for (const Path& report : reports) {
    if (!is_file(report) || !report_format_of(report).ok() || !folder.check({&report, 1}).ok()) continue;
    // A CI that publishes JUnit whatever happens must find a failure.
    if (extension_of(report) == ".xml") {
      const bool is_listed = folder.has_list() && folder.claim({&report, 1}).ok();
      (void)write_file(report, junit_report(reason));
      if (is_listed) (void)folder.settle();
    } else if (std::error_code ignored; !has_saved_) {
      std::filesystem::remove(report, ignored);
    }
  }
}

// The reports are written at the start too, so that one which cannot be is soon known.
Result<void> SweepOutput::save(const SweepResults& results, bool is_last) {
  const bool is_first = !has_saved_;
  if (is_first) EW_TRY(set_aside_finished());
  json = as_json(results);
  EW_TRY(write_file(results.file, json));
  has_saved_ = true;
  if (!is_first && !is_last) return {};

  for (const Path& report : reports_) {
    const Result<void> written = write_report(results, report);
    if (!written.ok() && !is_last) return written.error();
    if (!written.ok()) unwritten = written.error();
  }
  if (is_last) text = terminal_report(results);
  return {};
}

}  // namespace edgewise::cli
