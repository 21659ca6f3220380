// Runs a plan that has one input and one output, from one raw file to another.
// Usage: run_plan PLAN INPUT OUTPUT [OPTION...], as in: run_plan model.ewp x.bin y.bin backend=opencl
// cache=shipped
#include <edgewise.h>
#include <stdio.h>
#include <stdlib.h>

static void require(int condition, const char* message) {
  if (condition) return;
  fprintf(stderr, "error: %s\n", message);
  exit(1);
}

static void check(edgewise_status status) { require(status == EDGEWISE_OK, edgewise_last_error()); }

static edgewise_output buffer_for(const edgewise_port* port) {
  require(port != NULL, "the plan needs an input and an output");
  const edgewise_output buffer = {malloc(port->bytes), port->bytes};
  require(buffer.data != NULL, "out of memory");
  return buffer;
}

int main(int argc, char** argv) {
  require(argc >= 4, "usage: run_plan PLAN INPUT OUTPUT [OPTION...]");
  edgewise_plan* plan = NULL;
  edgewise_context* context = NULL;
  check(edgewise_plan_open(argv[1], &plan));
  check(edgewise_context_create(plan, (const char* const*)argv + 4, &context));
  puts(edgewise_context_describe(context));

  const edgewise_output sample = buffer_for(edgewise_plan_input(plan, 0));
  const edgewise_output output = buffer_for(edgewise_plan_output(plan, 0));
  FILE* from = fopen(argv[2], "rb");
  require(from && fread(sample.data, 1, sample.bytes, from) == sample.bytes, "cannot read the input");
  const edgewise_input input = {sample.data, sample.bytes};
  check(edgewise_context_run(context, &input, 1, &output, 1));
  FILE* to = fopen(argv[3], "wb");
  require(to && fwrite(output.data, 1, output.bytes, to) == output.bytes && fclose(to) == 0,
          "cannot write the output");

  fclose(from);
  free(sample.data);
  free(output.data);
  edgewise_context_free(context);
  edgewise_plan_free(plan);
  return 0;
}
