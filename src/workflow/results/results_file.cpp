#include "workflow/results/results_file.h"

#include <map>

#include "host/text_file.h"

namespace edgewise {
namespace {

// The keys that tell what kind of document a file holds.
struct DocumentHeader {
  std::optional<double> schema;
  std::optional<std::string> error;

  void fields(RecordVisitor& visit) {
    visit("schema", schema);
    visit.object("error", [&] { visit("message", error); });
  }
};

// by_device() needs each device's rows together, and another tool may have sorted them.
void group_by_device(std::vector<VariantResult>& rows) {
  std::map<std::string, size_t> order;
  for (const VariantResult& row : rows) order.emplace(row.device, order.size());
  std::ranges::stable_sort(rows, {}, [&](const VariantResult& row) { return order.at(row.device); });
}

Result<std::string> read_results_text(const Path& file) {
  constexpr size_t kMaxResultsBytes = size_t{1} << 29;
  const FileBytes bytes = EW_TRY(FileBytes::open(file));
  if (bytes.text().size() > kMaxResultsBytes)
    return invalid("{}: the file is over the limit of 512 MiB", file.string());
  return decode_text(bytes.text()).within("{}", file.string());
}

}  // namespace

Result<SweepResults> parse_results(std::string_view json) {
  DocumentHeader header;
  SweepResults sweep;
  const Result<void> read = read_json(json, [&](RecordVisitor& visit) {
    header.fields(visit);
    if (header.schema) sweep.fields(visit);
  });
  if (header.schema > kSchema)
    return invalid("the file has schema {}, and this version reads {}", *header.schema, kSchema)
        .hint("use a later edgewise");
  if (header.schema && header.error)
    return invalid("the last sweep there has no results: {}", *header.error)
        .hint("run it again; results.previous.json has those of the last one that finished");
  if (!read.ok() && (!header.schema || !sweep.models.empty()))
    return read.error().hint("give the results.json of a sweep, unchanged");
  if (sweep.models.empty() ||
      std::ranges::any_of(sweep.models, [](const ModelResults& model) { return model.variants.empty(); }))
    return invalid("the file is not the results of a sweep")
        .hint("give the results.json in a sweep's folder");
  for (ModelResults& model : sweep.models) group_by_device(model.variants);
  return sweep;
}

Result<ResultsFile> ResultsFile::open(const Path& given) {
  ResultsFile file{is_folder(given) ? given / "results.json" : given};
  file.json = EW_TRY(read_results_text(file.path));
  file.sweep = EW_TRY(parse_results(file.json).within("{}", file.path.string()));
  return file;
}

bool is_results_file(const Path& file) {
  if (file.extension() != ".json") return false;
  const Result<std::string> text = read_results_text(file);
  if (!text.ok()) return false;
  DocumentHeader header;
  return parse_results(*text).ok() ||
         (read_json(*text, [&](RecordVisitor& visit) { header.fields(visit); }).ok() && header.schema &&
          header.error);
}

}  // namespace edgewise
