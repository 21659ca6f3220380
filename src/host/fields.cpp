#include "host/fields.h"

namespace edgewise {
namespace {

// A cache entry is read only by the build that wrote it, so it holds the values without their keys.
class CacheVisitor final : public RecordVisitor {
 public:
  explicit CacheVisitor(Serializer& serializer)
      : RecordVisitor(serializer.is_reading(), &serializer), serializer_(serializer) {}

 private:
  bool enter(std::string_view /*key*/) override { return true; }
  bool enter_item(size_t /*index*/, bool exists) override { return carry_presence(exists); }

  bool carry_presence(bool is_present) override {
    serializer_(is_present);
    return is_present;
  }

  void carry_keys(std::vector<std::string>& keys) override {
    if (is_reading()) keys.clear();
    serializer_(keys);
  }

  void carry_value(bool& value) override { serializer_(value); }
  void carry_value(int64_t& value) override { serializer_(value); }
  void carry_value(double& value) override { serializer_(value); }
  void carry_value(std::string& value) override { serializer_(value); }
  void carry_value(RawJson& value) override { serializer_(value.text); }

  Serializer& serializer_;
};

}  // namespace

void RecordVisitor::object(std::string_view key, const std::function<void()>& list_fields) {
  if (!enter(key)) return;
  begin_object();
  list_fields();
  leave();
}

// By way of the shortest decimal, so that 0.485f is not written as 0.48500001430511475.
void RecordVisitor::carry(float& value) {
  double wide = std::strtod(fmt::to_string(value).c_str(), nullptr);
  carry_value(wide);
  if (is_reading_) value = static_cast<float>(wide);
}

void RecordVisitor::carry(Path& path) {
  std::string text = path.string();
  carry_value(text);
  if (is_reading_) path = text;
}

void fields(RecordVisitor& visit, Port& port) {
  visit("name", port.name);
  visit("dtype", port.type.dtype);
  visit("shape", port.type.shape);
}

void serialize_fields(Serializer& serializer, const FieldList& list) {
  CacheVisitor visit(serializer);
  list(visit);
}

}  // namespace edgewise
