#include "workflow/sweep/boards.h"

#include <fmt/format.h>

#include "targets/backends/backend.h"
#include "targets/devices/address.h"

namespace edgewise {
namespace {

Hash memory_key(const DeviceRequest& device, const std::string& address) {
  CacheKey cache_key("device");
  cache_key.add("address", "{} {}", device.address, address);
  for (const auto& [name, value] : device.choices) cache_key.add(name, "{}", value);
  return cache_key.key();
}

std::vector<Board> remembered_boards(const DeviceRequest& device, const std::string& address,
                                     const StepCache& cache) {
  const auto facts =
      Serializer::decode<std::vector<BoardFacts>>(cache.read(memory_key(device, address)).value_or(Bytes()));
  const bool is_emulated = address.starts_with("qemu://");
  if (!facts.ok()) return {{{.name = device.address, .is_remote = !is_emulated, .is_emulated = is_emulated}}};
  std::vector<Board> boards;
  for (const BoardFacts& board : *facts) boards.push_back({board});
  return boards;
}

Result<std::vector<Board>> boards_for(const DeviceRequest& device, const SweepRequest& request,
                                      StepCache& cache, JobList& jobs) {
  const std::string address = EW_TRY(address_behind(device.address, device.choices, request.named_devices));
  if (request.is_dry && address != "local") return remembered_boards(device, address, cache);
  // Each remark starts with the device's name.
  const Notice notice = [&request, &jobs](const std::string& text) {
    request.notice(text);
    jobs.log_on(text.substr(0, text.find(": ")), text);
  };
  const auto opened = open_devices(device.address, device.choices, notice, request.named_devices);
  if (!opened.ok() && (opened.error().kind() == ErrorKind::kInvalid || request.shares_data))
    return opened.error();
  if (!opened.ok()) return std::vector{Board{{device.address}, 0, {}, opened.error()}};
  std::vector<Board> boards;
  for (const std::shared_ptr<Device>& one : *opened) boards.push_back(Board::of(one));
  if (!request.is_dry)
    cache.write(memory_key(device, address),
                Serializer::encode(std::vector<BoardFacts>(boards.begin(), boards.end())));
  return boards;
}

}  // namespace

Board Board::of(const std::shared_ptr<Device>& device) {
  const runner::Machine& machine = device->machine();
  // The address is hashed, since logs get passed around.
  const std::string identity = fmt::format(
      "{} ({}, {}, cores {}, runner {})", Hash::of(bytes_of(device->resolved_address())).name(), machine.cpu,
      name_of(machine.isas.back()), fmt::join(machine.cores, ","), device->runner_key().name());
  return {{device->name(), identity, device->is_remote(), device->is_emulated(), machine.isas.back()},
          0,
          {device}};
}

Result<Place> Place::of(const Board& board, const Backend& backend, const RunRequest& run, StepCache& cache) {
  Place place{&board,
              &backend,
              run.engine,
              run.limits,
              std::nullopt,
              board.failure,
              {backend.name, !board.is_emulated}};
  const Hash memory = CacheKey("place")
                          .add("device", "{}", board.identity)
                          .add("back end", "{} {}", backend.name, run.engine.choices.describe())
                          .key();
  if (board.devices.empty()) {
    const Result<PlaceFacts> remembered =
        Serializer::decode<PlaceFacts>(cache.read(memory).value_or(Bytes()));
    if (remembered.ok()) place.facts = *remembered;
    return place;
  }
  Result<Target> target = Target::probe(board.devices[0], backend, run.engine);
  if (!target.ok() && target.error().kind() == ErrorKind::kInvalid) return run.locate(target.error());
  if (!target.ok()) {
    place.failure = target.error();
    return place;
  }
  for (size_t twin = 1; twin < board.devices.size(); ++twin) EW_TRY(target->add_replica(board.devices[twin]));
  place.facts = {target->describe(), target->why_not_timed.empty()};
  if (board.is_remote || board.is_emulated) cache.write(memory, Serializer::encode(place.facts));
  place.target = target.take();
  return place;
}

bool Place::is_like_host() const {
  return backend->is_reference() && !board->is_remote && !board->is_emulated &&
         engine.isa.value_or(board->best_isa) == board->best_isa;
}

void Place::describe(CacheKey& cache_key, bool is_timed) const {
  cache_key.add("device", "{}", board->identity)
      .add("engine", "{}, {}, threads {}, tuned {}", facts.engine,
           name_of(engine.isa.value_or(board->best_isa)),
           engine.threads.value_or(std::ssize(engine.pinned_cores)), engine.load.tune);
  if (is_timed)
    cache_key.add("load", "cores [{}], cached {}", fmt::join(engine.pinned_cores, ","),
                  engine.load.use_cache);
}

Result<std::deque<Board>> open_boards(const SweepRequest& request, StepCache& cache, JobList& jobs) {
  std::deque<Board> boards;
  std::set<std::string> names;
  for (size_t i = 0; i < request.devices.size(); ++i) {
    const DeviceRequest& device = request.devices[i];
    Result<std::vector<Board>> found = boards_for(device, request, cache, jobs);
    if (!found.ok()) return device.place.empty() ? found.error() : found.error().within("{}", device.place);
    for (Board& board : *found) {
      if (!names.insert(board.name).second) return invalid("device '{}' is given twice", board.name);
      board.request = i;
      if (request.shares_data && !boards.empty()) {
        boards[0].devices.insert(boards[0].devices.end(), board.devices.begin(), board.devices.end());
      } else {
        boards.push_back(std::move(board));
      }
    }
  }
  if (std::ranges::all_of(boards, [](const Board& board) { return board.failure.has_value(); }))
    return *boards[0].failure;
  return boards;
}

}  // namespace edgewise
