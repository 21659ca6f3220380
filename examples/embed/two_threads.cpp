// Two threads run one plan, each with a context of its own, and with one copy of the weights between them.
// Usage: two_threads PLAN [OPTION...], for a plan with one input and one output, both of floats.
#include <cstdio>
#include <edgewise.hpp>
#include <numeric>
#include <thread>

namespace {

// Runs on an input filled with `value`.
std::string work(const edgewise::Plan& plan, const std::vector<std::string>& options, float value) {
  edgewise::Context context(plan, options);
  if (!context) return "error: " + context.error();
  const std::vector<float> input(plan.inputs().at(0).bytes / sizeof(float), value);
  std::vector<float> output(plan.outputs().at(0).bytes / sizeof(float));
  const edgewise::Status status = context.run({edgewise::input_of(input)}, {edgewise::output_of(output)});
  if (!status) return "error: " + status.error();
  return std::to_string(std::accumulate(output.begin(), output.end(), 0.0)) + " from " + context.describe();
}

}  // namespace

int main(int argc, char** argv) {
  if (argc < 2) return std::puts("usage: two_threads PLAN [OPTION...]"), 2;
  const edgewise::Plan plan = edgewise::Plan::open(argv[1]);
  const std::vector<std::string> options(argv + 2, argv + argc);
  std::string second;
  std::thread other([&] { second = work(plan, options, 1); });
  const std::string first = work(plan, options, 0);
  other.join();
  std::printf("%s\n%s\n", first.c_str(), second.c_str());
  return first.find("error") == 0 || second.find("error") == 0 ? 1 : 0;
}
