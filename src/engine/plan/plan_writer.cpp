#include <plan_generated.h>
#include <xxhash.h>

#include <algorithm>

#include "engine/plan/file_header.h"
#include "engine/plan/plan_file.h"

namespace edgewise {
namespace {

using flatbuffers::FlatBufferBuilder;

template <class Item, class Write>
auto write_list(FlatBufferBuilder& builder, const std::vector<Item>& items, Write write) {
  std::vector<decltype(write(items[0]))> offsets;
  offsets.reserve(items.size());
  for (const Item& item : items) offsets.push_back(write(item));
  return builder.CreateVector(offsets);
}

// Each part is a statement of its own: the order in which arguments are evaluated would change the bytes.
auto write_step(FlatBufferBuilder& builder, const Plan::Step& step) {
  const auto attributes = write_list(builder, step.op.attributes(), [&](const Attribute& attribute) {
    const auto name = builder.CreateSharedString(attribute.name);
    const auto integers = attribute.integers.empty() ? 0 : builder.CreateVector(attribute.integers);
    const auto floats = attribute.floats.empty() ? 0 : builder.CreateVector(attribute.floats);
    const auto word = attribute.word.empty() ? 0 : builder.CreateSharedString(attribute.word);
    return schema::CreateAttribute(builder, name, integers, floats, word);
  });
  const auto name = builder.CreateString(step.name);
  const auto op = builder.CreateSharedString(std::string(step.op.name()));
  const auto inputs = builder.CreateVector(step.inputs);
  const auto outputs = builder.CreateVector(step.outputs);
  return schema::CreateStep(builder, name, op, attributes, inputs, outputs);
}

// Calls place(tensor) for the offset of each constant.
template <class Place>
void write_description(FlatBufferBuilder& builder, const Plan& plan, Place place) {
  const auto tensors = write_list(builder, plan.tensors, [&](const Plan::Value& value) {
    const auto dtype = builder.CreateSharedString(std::string(name_of(value.type.dtype)));
    const auto shape = builder.CreateVector(value.type.shape);
    if (!value.storage)
      return schema::CreateValue(builder, dtype, shape, value.constant ? place(*value.constant) : -1);
    const auto format = builder.CreateSharedString(std::string(name_of(value.storage->format)));
    return schema::CreateValue(builder, dtype, shape, place(value.storage->bytes), format,
                               value.storage->block);
  });
  const auto write_binding = [&](const Plan::Binding& binding) {
    return schema::CreateBinding(builder, builder.CreateString(binding.name), binding.tensor);
  };
  const auto steps =
      write_list(builder, plan.steps, [&](const auto& step) { return write_step(builder, step); });
  const auto inputs = write_list(builder, plan.inputs, write_binding);
  const auto outputs = write_list(builder, plan.outputs, write_binding);
  const auto notes = builder.CreateVectorOfStrings(plan.notes);
  builder.Finish(schema::CreatePlan(builder, tensors, steps, inputs, outputs, notes));
}

}  // namespace

std::vector<std::byte> serialize_plan(const Plan& plan) {
  PlanHeader header;
  if (std::ranges::any_of(plan.tensors, [](const Plan::Value& value) { return value.storage.has_value(); }))
    header.version = 2;
  std::vector<std::pair<int64_t, const Tensor*>> constants;
  FlatBufferBuilder builder;
  write_description(builder, plan, [&](const Tensor& tensor) {
    const int64_t offset = round_up(static_cast<int64_t>(header.weights_bytes), kAlignment);
    header.weights_bytes = offset + tensor.type().bytes();
    constants.emplace_back(offset, &tensor);
    return offset;
  });
  header.description_bytes = builder.GetSize();
  header.weights_offset = round_up(sizeof header + builder.GetSize(), PlanHeader::kWeightsAlignment);

  std::vector<std::byte> file(header.weights_offset + header.weights_bytes);
  std::byte* description = file.data() + sizeof header;
  std::byte* weights = file.data() + header.weights_offset;
  std::memcpy(description, builder.GetBufferPointer(), builder.GetSize());
  for (const auto& [offset, tensor] : constants) {
    std::copy(tensor->bytes().begin(), tensor->bytes().end(), weights + offset);
  }
  header.description_hash =
      XXH3_64bits_withSeed(description, weights - description, header.description_bytes);
  header.weights_hash = XXH3_64bits(weights, header.weights_bytes);
  std::memcpy(file.data(), &header, sizeof header);
  return file;
}

}  // namespace edgewise
