#pragma once

#include "targets/backends/backend.h"

namespace edgewise {

// One of the runner's engine processes, by its number. The process ends with this object.
class EngineHandle {
 public:
  explicit EngineHandle(Connection& link) : link_(link), number_(link.new_engine_number()) {}
  EngineHandle(const EngineHandle&) = delete;
  EngineHandle& operator=(const EngineHandle&) = delete;
  ~EngineHandle() { link_.post(runner::Unload{number_}); }

  // As Connection::post(), after filling in the request's `engine`.
  template <class Request>
  Awaited<typename Request::Reply> post(Request request, int64_t tensor_bytes = 0) const {
    request.engine = number_;
    return link_.post(std::move(request), tensor_bytes);
  }

  // For a request whose reply holds outputs. A device is not trusted, so they are checked against `ports`.
  template <class Request>
  Awaited<runner::Outputs> post_for_outputs(const Request& request, const std::vector<Port>& ports,
                                            int64_t samples, int64_t batch) const {
    return checked_outputs(ports, request.wanted, samples, batch,
                           [&](int64_t bytes) { return post(request, bytes); });
  }

  // An engine with a remote folder, for a vendor's software: see runner/tool_messages.h.
  static Result<std::unique_ptr<EngineHandle>> with_folder(Connection& link);
  // The same in edgewise-dynamic, the runner that can load a device's own libraries.
  static Result<std::unique_ptr<EngineHandle>> in_dynamic_runner(const DeviceSession& session);
  // These two copy a file to and from that folder.
  Result<void> put(const std::string& name, const FileBytes& file,
                   Blob::Kind kind = Blob::Kind::kModel) const;
  Awaited<std::string> fetch(const std::string& name, int64_t max_bytes = runner::kMaxFetchedBytes) const;

 private:
  static Awaited<runner::Outputs> checked_outputs(
      const std::vector<Port>& ports, const runner::OutputSelection& wanted, int64_t samples, int64_t batch,
      const std::function<Awaited<runner::Outputs>(int64_t bytes)>& send);

  Connection& link_;
  int64_t number_;
};

// Sends one request to a dynamic runner of its own, without waiting for the device's lock.
template <class Request>
Result<typename Request::Reply> ask_dynamic_runner(Device& device, const Request& request,
                                                   int64_t bytes = 0) {
  return device.with_session(
      Access::kNone, [&](const DeviceSession& session) -> Result<typename Request::Reply> {
        return EW_TRY(EngineHandle::in_dynamic_runner(session))->post(request, bytes)();
      });
}

}  // namespace edgewise
