#include "report/operators.h"

#include "cli/console.h"

namespace edgewise::cli {
namespace {

class OperatorsCommand : public Command {
 public:
  Help help() const override {
    return {"operators", "List the ONNX operators and Caffe layers that can run",
            "edgewise operators --json"};
  }

  void declare(Flags& flags) override { flags.toggle("--markdown", "As the manual's page", markdown_); }

  Result<Outcome> run(Console& console) override {
    const OperatorList list = OperatorList::supported();
    if (markdown_ && console.is_json()) return invalid("--markdown and --json exclude each other");
    return markdown_ ? console.write(as_markdown(list)) : console.print(list);
  }

 private:
  bool markdown_ = false;
};

}  // namespace

std::unique_ptr<Command> operators_command() { return std::make_unique<OperatorsCommand>(); }

}  // namespace edgewise::cli
