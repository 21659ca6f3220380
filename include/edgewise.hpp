// A C++11 wrapper of edgewise.h that needs no exceptions. An object that could not be created converts to
// false, and its error() gives the reason.
#ifndef EDGEWISE_HPP
#define EDGEWISE_HPP

#include <memory>
#include <string>
#include <vector>

#include "edgewise.h"

namespace edgewise {
inline namespace v1 {

using Port = edgewise_port;
using Input = edgewise_input;
using Output = edgewise_output;

// Wraps the elements of a vector, an array or a string.
template <class Elements>
Input input_of(const Elements& elements) {
  return {elements.data(), elements.size() * sizeof *elements.data()};
}

template <class Elements>
Output output_of(Elements& elements) {
  return {elements.data(), elements.size() * sizeof *elements.data()};
}

class Status {
 public:
  explicit Status(edgewise_status code)
      : code_(code), error_(code == EDGEWISE_OK ? "" : edgewise_last_error()) {}

  explicit operator bool() const { return code_ == EDGEWISE_OK; }
  edgewise_status code() const { return code_; }
  const std::string& error() const { return error_; }

 protected:
  Status() = default;

 private:
  edgewise_status code_ = EDGEWISE_INVALID;
  std::string error_ = "nothing has been assigned to it";
};

// Copies share one plan, which any thread may use.
class Plan : public Status {
 public:
  Plan() = default;

  static Plan open(const std::string& path) {
    edgewise_plan* plan = nullptr;
    const edgewise_status code = edgewise_plan_open(path.c_str(), &plan);
    return {code, plan};
  }
  static Plan from_memory(const void* data, size_t bytes) {
    edgewise_plan* plan = nullptr;
    const edgewise_status code = edgewise_plan_from_memory(data, bytes, &plan);
    return {code, plan};
  }
  static Plan from_package(const edgewise_package& package, const std::string& model,
                           const char* folder = nullptr) {
    edgewise_plan* plan = nullptr;
    const edgewise_status code = edgewise_plan_from_package(&package, model.c_str(), folder, &plan);
    return {code, plan};
  }

  // The ports' names and shapes are valid as long as the plan.
  std::vector<Port> inputs() const { return ports(edgewise_plan_input); }
  std::vector<Port> outputs() const { return ports(edgewise_plan_output); }
  const edgewise_plan* get() const { return plan_.get(); }

 private:
  Plan(edgewise_status code, edgewise_plan* plan) : Status(code), plan_(plan, edgewise_plan_free) {}

  std::vector<Port> ports(const Port* (*at)(const edgewise_plan*, size_t)) const {
    std::vector<Port> all;
    while (const Port* port = at(get(), all.size())) all.push_back(*port);
    return all;
  }

  std::shared_ptr<edgewise_plan> plan_;
};

// While one thread runs a context, run() fails on other threads. A context takes over a failed plan's error.
class Context : public Status {
 public:
  Context() = default;
  explicit Context(const Plan& plan, const std::vector<std::string>& options = {}) : Status(plan) {
    if (!plan) return;
    std::vector<const char*> list(options.size() + 1);
    for (size_t i = 0; i < options.size(); ++i) list[i] = options[i].c_str();
    edgewise_context* context = nullptr;
    const edgewise_status code = edgewise_context_create(plan.get(), list.data(), &context);
    context_.reset(context);
    Status::operator=(Status(code));
  }

  const char* describe() const { return edgewise_context_describe(context_.get()); }

  Status run(const std::vector<Input>& inputs, const std::vector<Output>& outputs) {
    if (!*this) return static_cast<const Status&>(*this);
    return Status(
        edgewise_context_run(context_.get(), inputs.data(), inputs.size(), outputs.data(), outputs.size()));
  }

 private:
  std::unique_ptr<edgewise_context, void (*)(edgewise_context*)> context_{nullptr, edgewise_context_free};
};

}  // namespace v1
}  // namespace edgewise

#endif
