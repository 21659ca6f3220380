#pragma once

#include "targets/backends/backend.h"

namespace edgewise {

// An engine of the runner's, by its number. It ends with this object.
class EngineHandle {
 public:
  explicit EngineHandle(Connection& link) : link_(link), number_(link.new_engine_number()) {}
  EngineHandle(const EngineHandle&) = delete;
  EngineHandle& operator=(const EngineHandle&) = delete;
  virtual ~EngineHandle() { link_.post(runner::Unload{number_}); }

  Connection& link() const { return link_; }

  // It fills in the request's `engine`. Otherwise it is Connection's.
  template <class Request>
  Awaited<typename Request::Reply> post(Request request, int64_t tensor_bytes = 0) const {
    request.engine = number_;
    return link_.post(std::move(request), tensor_bytes);
  }

  // For a request whose reply holds the outputs of so many samples. A device's word is not trusted.
  template <class Request>
  Awaited<runner::Outputs> post_for_outputs(Request request, const std::vector<Port>& ports, int64_t samples,
                                            int64_t batch) const {
    const Result<Promise> promise = Promise::of(ports, request.wanted, samples, batch);
    if (!promise.ok()) return [promise] { return promise.error(); };
    return [reply = post(std::move(request), promise->bytes), promise]() -> Result<runner::Outputs> {
      return promise->check(EW_TRY(reply()));
    };
  }

  // Of a model that has `steps` in its profile.
  Awaited<runner::Timings> time(const runner::Schedule& schedule, size_t steps) const;

 private:
  struct Promise {
    TensorTypes types;
    runner::Wanted wanted;
    int64_t samples, bytes;

    static Result<Promise> of(const std::vector<Port>& ports, const runner::Wanted& wanted, int64_t samples,
                              int64_t batch);
    Result<runner::Outputs> check(runner::Outputs outputs) const;
  };

  Connection& link_;
  int64_t number_;
};

}  // namespace edgewise
