#include "targets/backends/common/reports.h"

#include <nlohmann/json.hpp>

#include "base/text.h"
#include "host/text_file.h"

namespace edgewise {
namespace {

// Visits the objects of a list one at a time, so a long one takes little memory.
bool for_each_record(std::string_view json, const std::function<void(const nlohmann::json&)>& visit) {
  using Event = nlohmann::json::parse_event_t;
  try {
    return nlohmann::json::parse(json,
                                 [&](int depth, Event event, const nlohmann::json& record) {
                                   if (depth != 1 || event != Event::object_end) return true;
                                   visit(record);
                                   return false;
                                 })
        .is_array();
  } catch (const nlohmann::json::exception&) {
    return false;
  }
}

// Keeps the order in which names first come.
class StepIndex {
 public:
  size_t place_of(StepInfo step) {
    const auto [place, is_new] = places_.emplace(step.name, steps.size());
    if (is_new) steps.push_back({std::move(step)});
    return place->second;
  }

  TimedSteps steps;

 private:
  std::map<std::string, size_t> places_;
};

}  // namespace

std::optional<double> number_after(std::string_view label, std::string_view log) {
  const size_t at = log.find(label);
  if (at == std::string_view::npos) return std::nullopt;
  log.remove_prefix(at + label.size());
  const std::optional<double> number = parse_number<double>(log.substr(0, log.find_first_of(" ,}\r\n")));
  return number && *number >= 0 && *number < 1e18 ? number : std::nullopt;
}

Result<TimedSteps> read_onnxruntime_profile(std::string_view json) {
  constexpr std::string_view kEnding = "_kernel_time";
  StepIndex index;
  std::vector<std::vector<double>> times;
  const bool is_whole = for_each_record(json, [&](const nlohmann::json& event) {
    const std::string name = event.at("name");
    if (event.at("cat") != "Node" || !name.ends_with(kEnding)) return;
    const std::string provider = event.at("args").at("provider");
    const size_t place =
        index.place_of({name.substr(0, name.size() - kEnding.size()), event.at("args").at("op_name"),
                        provider.substr(0, provider.rfind("ExecutionProvider"))});
    times.resize(index.steps.size());
    times[place].push_back(event.at("dur").get<double>() / 1e6);
  });
  if (!is_whole) return device_failure("ONNX Runtime's profile is garbled");
  for (size_t i = 0; i < times.size(); ++i) {
    std::ranges::sort(times[i]);
    index.steps[i].seconds = times[i][(times[i].size() - 1) / 2];
  }
  return index.steps;
}

Result<std::vector<double>> read_trtexec_times(std::string_view json) {
  std::vector<double> seconds;
  const auto add = [&](const nlohmann::json& query) {
    seconds.push_back(query.at("latencyMs").get<double>() / 1e3);
  };
  if (!for_each_record(json, add)) return device_failure("its file of times is garbled");
  return seconds;
}

// It looks like JSON, but the names are not escaped.
Result<TimedSteps> read_trtexec_profile(std::string_view text) {
  constexpr std::string_view kName = R"("name" : ")", kAfterName = R"(", "timeMs" : )";
  const Error garbled = device_failure("its profile is garbled");
  TimedSteps steps;
  for (const std::string_view line : split_lines(text)) {
    const size_t name = line.find(kName), end = line.rfind(kAfterName);
    if (name == std::string_view::npos) continue;
    const size_t first = name + kName.size();
    if (end == std::string_view::npos || end < first) return garbled;
    const std::optional<double> ms = number_after(R"("averageMs" : )", line.substr(end));
    if (!ms) return garbled;
    steps.push_back({{std::string(line.substr(first, end - first)), "layer", "TensorRT"}, *ms / 1e3});
  }
  if (steps.empty() || !trim_blanks(text).ends_with(']')) return garbled;
  return steps;
}

Result<QnnProfile> QnnProfile::read(std::string_view csv) {
  enum Column { kTimestamp, kMessage, kAmount, kUnit, kSource, kLevel, kIdentifier };
  QnnProfile profile;
  StepIndex index;
  bool has_header = false;
  for (const std::string_view line : split_lines(csv)) {
    const std::vector<std::string_view> row = split(line, ',');
    if (row.size() <= kIdentifier ||
        !std::exchange(has_header, has_header || row[kTimestamp] == "Msg Timestamp"))
      continue;
    const bool is_whole_run = row[kSource] == "NETRUN" && row[kLevel] == "ROOT" && row[kUnit] == "US",
               is_node = row[kLevel] == "SUB-EVENT" && row[kUnit] == "CYCLES";
    if (!is_whole_run && !is_node) continue;
    const std::optional<double> amount = parse_number<double>(row[kAmount]);
    if (!(amount >= 0 && amount < 1e18))
      return device_failure("its profile is garbled at '{}'", line.substr(0, 100));
    if (is_whole_run && row[kMessage] == "EXECUTE") profile.run_seconds.push_back(*amount / 1e6);
    if (is_whole_run && row[kMessage] == "INIT") profile.load_seconds = *amount / 1e6;
    if (!is_node) continue;
    // As in "/conv1/Conv:OpId_17 (cycles)". The name may hold commas.
    const std::string_view identifier = line.substr(row[kIdentifier].data() - line.data());
    const std::string_view name = identifier.substr(0, identifier.rfind("OpId_") - 1);
    const size_t place = index.place_of({std::string(name), "node", "HTP"});
    index.steps[place].seconds += *amount;
  }
  if (!has_header) return device_failure("its profile is garbled: it has no header");
  profile.cycles = std::move(index.steps);
  return profile;
}

TimedSteps QnnProfile::shares_of(double seconds) const {
  double all = 0;
  for (const TimedStep& node : cycles) all += node.seconds;
  TimedSteps steps = all > 0 ? cycles : TimedSteps();
  for (TimedStep& step : steps) step.seconds *= seconds / all;
  return steps;
}

Result<Tensor> read_dimg(std::string_view file, const Shape& shape, float scale) {
  const TensorType type{DType::kFloat32, shape};
  constexpr uint32_t kInt8Formats[] = {40, 41}, kHalfFormat = 43;
  struct {
    char magic[4];
    uint32_t version, format, width, height, channels, unused[3];
  } header{};
  const Error garbled = device_failure("its output.dimg is garbled");
  if (file.size() < sizeof header || !file.starts_with("DIMG")) return garbled;
  std::memcpy(&header, file.data(), sizeof header);
  file.remove_prefix(sizeof header);
  const bool is_int8 = scale > 0;
  if (is_int8 ? std::ranges::count(kInt8Formats, header.format) == 0 : header.format != kHalfFormat)
    return device_failure("its output.dimg has format {}, which is not {}", header.format,
                          is_int8 ? "int8" : "float16");
  if (saturating_multiply(saturating_multiply(header.width, header.height), header.channels) !=
      type.elements())
    return device_failure("its output.dimg is {}x{}x{}, and the model's output is {}", header.channels,
                          header.height, header.width, type);
  Tensor stored({is_int8 ? DType::kInt8 : DType::kFloat16, type.shape});
  if (file.size() != stored.bytes().size()) return garbled;
  std::ranges::copy(bytes_of(file), stored.bytes().begin());
  std::vector<float> values = stored.to_vector<float>();
  for (float& value : values) value *= is_int8 ? scale : 1;
  return Tensor::of(type.shape, values);
}

}  // namespace edgewise
