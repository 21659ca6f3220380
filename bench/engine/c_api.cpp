// Times edgewise_context_run() on one thread, with the copies of inputs and outputs that a caller pays for.
// Usage: c_api_benchmark PLAN SECONDS INPUT..., where each INPUT holds a tensor's raw bytes. Prints the mean
// milliseconds of a call.
#include <edgewise.h>

#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <fstream>
#include <vector>

namespace {

void require(bool condition, const char* message) {
  if (condition) return;
  std::fprintf(stderr, "error: %s\n", message);
  std::exit(1);
}

void check(edgewise_status status) { require(status == EDGEWISE_OK, edgewise_last_error()); }

}  // namespace

int main(int argc, char** argv) {
  require(argc >= 3, "usage: c_api_benchmark PLAN SECONDS INPUT...");
  edgewise_plan* plan = nullptr;
  edgewise_context* context = nullptr;
  const char* const options[] = {"threads=1", nullptr};
  check(edgewise_plan_open(argv[1], &plan));
  check(edgewise_context_create(plan, options, &context));

  std::vector<std::vector<char>> buffers;
  std::vector<edgewise_input> inputs;
  while (const edgewise_port* port = edgewise_plan_input(plan, inputs.size())) {
    require(3 + std::ssize(inputs) < argc, "an input is missing");
    char* data = buffers.emplace_back(port->bytes).data();
    std::ifstream file(argv[3 + inputs.size()], std::ios::binary);
    require(file.read(data, static_cast<std::streamsize>(port->bytes)).good(), "cannot read an input");
    inputs.push_back({data, port->bytes});
  }
  std::vector<edgewise_output> outputs;
  while (const edgewise_port* port = edgewise_plan_output(plan, outputs.size()))
    outputs.push_back({buffers.emplace_back(port->bytes).data(), port->bytes});

  const auto run = [&] {
    check(edgewise_context_run(context, inputs.data(), inputs.size(), outputs.data(), outputs.size()));
  };
  run();  // to warm up
  const std::chrono::duration<double> wanted(std::strtod(argv[2], nullptr));
  const auto start = std::chrono::steady_clock::now();
  std::chrono::duration<double, std::milli> elapsed{};
  int calls = 0;
  do {
    run();
    ++calls;
    elapsed = std::chrono::steady_clock::now() - start;
  } while (elapsed < wanted);
  std::printf("%g\n", elapsed.count() / calls);

  edgewise_context_free(context);
  edgewise_plan_free(plan);
  return 0;
}
