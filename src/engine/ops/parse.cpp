#include "engine/ops/all.h"

namespace edgewise {
namespace {

template <class T>
Op read_op(FieldVisitor& reader) {
  T op;
  op.fields(reader);
  return op;
}

template <class... Ops>
std::optional<Op> read_named(ops::List<Ops...> /*unused*/, std::string_view name, FieldVisitor& reader) {
  constexpr std::pair<std::string_view, Op (*)(FieldVisitor&)> kReaders[] = {{Ops::kName, read_op<Ops>}...};
  for (const auto& [known, read] : kReaders) {
    if (known == name) return read(reader);
  }
  return std::nullopt;
}

}  // namespace

Result<Op> Op::parse(std::string_view name, Attributes attributes) {
  FieldVisitor reader(attributes, FieldVisitor::Direction::kRead);
  const std::optional<Op> op = read_named(ops::All{}, name, reader);
  if (!op) return unsupported("this version has no step called '{}'", name);
  EW_TRY(reader.finish());
  return *op;
}

}  // namespace edgewise
