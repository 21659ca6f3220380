#include <plan_generated.h>
#include <xxhash.h>

#include <algorithm>
#include <utility>

#include "engine/plan/file_header.h"
#include "engine/plan/narrow_storage.h"
#include "engine/plan/plan_file.h"

namespace edgewise {
namespace {

constexpr uint64_t kMaxDescriptionBytes = uint64_t{1} << 30;

Error damaged(std::string_view cause) {
  return invalid("the plan is damaged: {}", cause).hint("copy it again, or compile the model again");
}

// In pieces, each evicted once read, so that checking the weights does not hold them all in memory.
uint64_t hash_and_evict(const FileBytes& file, std::span<const std::byte> bytes) {
  const std::unique_ptr<XXH3_state_t, decltype(&XXH3_freeState)> state(XXH3_createState(), XXH3_freeState);
  if (!state) throw std::bad_alloc();
  XXH3_64bits_reset(state.get());
  while (!bytes.empty()) {
    const auto piece = bytes.first(std::min<size_t>(bytes.size(), 4 << 20));
    file.populate(piece);
    XXH3_64bits_update(state.get(), piece.data(), piece.size());
    file.evict(piece);
    bytes = bytes.subspan(piece.size());
  }
  return XXH3_64bits_digest(state.get());
}

Result<PlanHeader> read_header(const FileBytes& file) {
  const auto bytes = file.bytes();
  if (!is_plan_file(bytes)) return invalid("the file is not a plan").hint("make one with `edgewise compile`");
  PlanHeader header;
  if (bytes.size() < sizeof header) return damaged("the file is cut short");
  std::memcpy(&header, bytes.data(), sizeof header);
  if (header.version < 1 || header.version > PlanHeader::kLatestVersion) {
    return unsupported("the plan has format version {}, and this version reads up to {}", header.version,
                       PlanHeader::kLatestVersion)
        .hint("upgrade edgewise, or compile the model again");
  }
  if (header.weights_offset > bytes.size() || header.weights_bytes > bytes.size() - header.weights_offset) {
    return damaged("the file is cut short");
  }
  if (header.weights_offset + header.weights_bytes != bytes.size() ||
      header.weights_offset % kAlignment != 0 || header.description_bytes > kMaxDescriptionBytes ||
      header.reserved != 0 || sizeof header + header.description_bytes > header.weights_offset) {
    return damaged("its parts do not fill the file");
  }
  const auto description = bytes.subspan(sizeof header, header.weights_offset - sizeof header);
  if (XXH3_64bits_withSeed(description.data(), description.size(), header.description_bytes) !=
      header.description_hash) {
    return damaged("a checksum does not match");
  }
  return header;
}

// Copies a verified FlatBuffer out. Tables may share a list, so a small file could expand to a vast size. A
// budget limits the bytes that are copied.
class DescriptionReader {
 public:
  DescriptionReader(const FileBytes& file, const PlanHeader& header)
      : file_(file), header_(header), budget_(16 * static_cast<int64_t>(header.description_bytes)) {}

  Result<Plan> read(const schema::Plan& description) {
    Plan plan;
    plan.source = file_;
    plan.fingerprint = XXH3_64bits(&header_, sizeof header_) | 1;
    for (const schema::Value* value : *description.tensors()) plan.tensors.push_back(EW_TRY(read(*value)));
    for (const schema::Step* step : *description.steps()) plan.steps.push_back(EW_TRY(read(*step)));
    for (const auto* input : *description.inputs())
      plan.inputs.push_back({copy(input->name()), input->tensor()});
    for (const auto* out : *description.outputs()) plan.outputs.push_back({copy(out->name()), out->tensor()});
    for (const auto* note : *description.notes()) plan.notes.push_back(copy(note));
    if (budget_ < 0) return damaged("its description is larger than its file");
    return plan;
  }

 private:
  bool afford(size_t bytes) { return (budget_ -= static_cast<int64_t>(bytes)) >= 0; }

  std::string copy(const flatbuffers::String* text) {
    return text && afford(text->size()) ? text->str() : "";
  }

  template <class T>
  std::vector<T> copy(const flatbuffers::Vector<T>* list) {
    if (!list || list->size() == 0 || !afford(list->size() * sizeof(T))) return {};
    std::vector<T> values(list->size());
    std::memcpy(values.data(), list->Data(), values.size() * sizeof(T));  // the verifier lets it be unaligned
    return values;
  }

  Result<Plan::Value> read(const schema::Value& value) {
    TensorType type{DType::kFloat32, copy(value.shape())};
    if (!parse_name(value.dtype()->string_view(), type.dtype)) {
      return unsupported("this version has no element type '{}'", value.dtype()->str())
          .hint("upgrade edgewise");
    }
    EW_TRY(type.check());
    if (value.offset() < 0) return Plan::Value{type};
    Plan::Value constant{type};
    if (value.storage()) constant.storage = EW_TRY(read_storage(value, type));
    const int64_t bytes = constant.storage ? *constant.storage->size_for(type) : type.bytes();
    if (value.offset() % kAlignment != 0 || saturating_add(value.offset(), bytes) > header_.weights_bytes)
      return damaged("a constant lies outside the weights");
    const std::shared_ptr<std::byte> start = file_.share(header_.weights_offset + value.offset());
    if (!constant.storage) return Plan::Value{type, Tensor(type, start)};
    // Each widened constant takes memory of its own, which the file's size must therefore bound.
    if ((narrow_bytes_ += bytes) > header_.weights_bytes) return damaged("its constants overlap");
    constant.storage->bytes = Tensor({DType::kUint8, {bytes}}, start);
    constant.constant = Tensor(type);
    constant.awaits_widening = true;
    return constant;
  }

  static Result<NarrowStorage> read_storage(const schema::Value& value, const TensorType& type) {
    NarrowStorage storage{.block = value.block()};
    if (!parse_name(value.storage()->string_view(), storage.format))
      return unsupported("this version has no storage format '{}'", value.storage()->str())
          .hint("upgrade edgewise");
    if (!storage.size_for(type)) return damaged("a constant's storage does not suit its type");
    return storage;
  }

  Result<Plan::Step> read(const schema::Step& step) {
    Attributes attributes;
    for (const schema::Attribute* a : *step.attributes()) {
      attributes.push_back({copy(a->name()), copy(a->integers()), copy(a->floats()), copy(a->word())});
    }
    const Result<Op> op = Op::parse(step.op()->string_view(), std::move(attributes));
    if (!op.ok()) return op.error().within("step '{}'", step.name()->str()).hint("upgrade edgewise");
    return Plan::Step{copy(step.name()), *op, copy(step.inputs()), copy(step.outputs())};
  }

  const FileBytes& file_;
  const PlanHeader& header_;
  int64_t budget_;
  uint64_t narrow_bytes_ = 0;
};

}  // namespace

bool is_plan_file(std::span<const std::byte> bytes) {
  return text_of(bytes).starts_with(std::string_view(PlanHeader::kMagic.data(), PlanHeader::kMagic.size()));
}

Result<void> check_plan_weights(const FileBytes& file) {
  const PlanHeader header = EW_TRY(read_header(file));
  if (hash_and_evict(file, file.bytes().subspan(header.weights_offset)) != header.weights_hash)
    return damaged("a checksum does not match");
  return {};
}

Result<Plan> parse_plan(const FileBytes& file) {
  EW_TRY(check_plan_weights(file));
  Plan plan = EW_TRY(parse_plan_description(file));
  widen_constants(plan);
  return plan;
}

void widen_constants(Plan& plan, const Tensor* only) {
  for (Plan::Value& value : plan.tensors) {
    if (!value.awaits_widening || (only && only != &*value.constant)) continue;
    value.storage->widen_into(*value.constant);
    value.awaits_widening = false;
    plan.source.evict(value.storage->bytes.bytes());
  }
}

Result<Plan> parse_plan_description(const FileBytes& file) {
  const PlanHeader header = EW_TRY(read_header(file));
  const auto* description = reinterpret_cast<const uint8_t*>(file.bytes().data()) + sizeof header;
  const auto max_tables = static_cast<flatbuffers::uoffset_t>(header.description_bytes / 4);
  flatbuffers::Verifier verifier(description, header.description_bytes, /*_max_depth=*/8, max_tables);
  if (!schema::VerifyPlanBuffer(verifier)) return damaged("its description is malformed");
  Plan plan = EW_TRY(DescriptionReader(file, header).read(*schema::GetPlan(description)));
  if (const Result<void> verdict = verify(plan); !verdict.ok()) return damaged(verdict.error().message());
  return plan;
}

}  // namespace edgewise
