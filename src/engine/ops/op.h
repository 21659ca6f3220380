// An operator is a plain struct that keeps its attributes, its shape rule and its cost together:
//
//   struct Example {
//     static constexpr std::string_view kName = "Example";
//     static constexpr Arity kInputs{1, 2};
//     int64_t axis = 0;
//     void fields(FieldVisitor& visit) { visit("axis", axis); }
//     Result<TensorType> infer(const TensorTypes& inputs) const;                 // or TensorTypes, for
//     several int64_t macs(const TensorTypes& inputs, const TensorType& output) const;  // only where it has
//     any
//   };
//
// The graph on the host and the plan on the device hold the same operators. So `infer` is also the plan's
// verifier: it must reject every attribute and input type that would make a kernel leave its buffers.
#pragma once

#include <memory>
#include <string_view>

#include "base/shape.h"
#include "engine/ops/attributes.h"

namespace edgewise {

struct Arity {
  int64_t least, most;
};

// Any operator, by value. Immutable, and cheap to copy.
class Op {
 public:
  template <class T>
  requires requires { T::kInputs; }
  Op(T op) : op_(std::make_shared<const T>(std::move(op))), kind_(&kKindOf<T>) {}

  // The operator that a plan describes.
  static Result<Op> parse(std::string_view name, Attributes attributes);

  std::string_view name() const { return kind_->name; }
  Attributes attributes() const { return kind_->attributes(op_.get()); }

  template <class... AnyOf>
  bool is() const {
    return ((name() == AnyOf::kName) || ...);
  }
  template <class T>
  const T* as() const {
    return is<T>() ? static_cast<const T*>(op_.get()) : nullptr;
  }

  // The output types, all checked. `inputs` must have passed check().
  Result<TensorTypes> infer(const TensorTypes& inputs) const;
  // Multiply-accumulates in one run.
  int64_t macs(const TensorTypes& inputs, const TensorType& output) const {
    return kind_->macs(op_.get(), inputs, output);
  }

 private:
  struct Kind {
    std::string_view name;
    Arity inputs;
    Attributes (*attributes)(const void* op);
    Result<TensorTypes> (*infer)(const void* op, const TensorTypes& inputs);
    int64_t (*macs)(const void* op, const TensorTypes& inputs, const TensorType& output);
  };

  static Result<TensorTypes> as_list(Result<TensorTypes> types) { return types; }
  static Result<TensorTypes> as_list(Result<TensorType> type);

  template <class T>
  static Attributes attributes_of(const void* op) {
    Attributes attributes;
    FieldVisitor writer(attributes, FieldVisitor::Direction::kWrite);
    T copy = *static_cast<const T*>(op);
    copy.fields(writer);
    return attributes;
  }
  template <class T>
  static Result<TensorTypes> infer_of(const void* op, const TensorTypes& inputs) {
    return as_list(static_cast<const T*>(op)->infer(inputs));
  }
  template <class T>
  static int64_t macs_of(const void* op, const TensorTypes& inputs, const TensorType& output) {
    if constexpr (requires { &T::macs; }) return static_cast<const T*>(op)->macs(inputs, output);
    return 0;
  }
  template <class T>
  static constexpr Kind kKindOf{T::kName, T::kInputs, attributes_of<T>, infer_of<T>, macs_of<T>};

  std::shared_ptr<const void> op_;
  const Kind* kind_;
};

}  // namespace edgewise
