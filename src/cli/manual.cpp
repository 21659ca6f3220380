#include "cli/guides.h"

namespace edgewise {
namespace {

constexpr std::string_view kManualEnding = R"(.SH EXIT STATUS
.TP
.B 0
Done.
.TP
.B 1
A threshold or a budget was missed.
.TP
.B 2
Wrong usage or bad input.
.TP
.B 3
A valid model that uses something unsupported.
.TP
.B 4
A device, an outside tool or the system failed.
.SH ENVIRONMENT
.TP
.B EDGEWISE_CACHE
The cache's folder. Default: edgewise under $XDG_CACHE_HOME or \(ti/.cache.
.TP
.B EDGEWISE_CACHE_LIMIT
Its size. Default: 10GB.
.TP
.B EDGEWISE_DEVICES
The file of named devices. Default: edgewise/devices.yaml under $XDG_CONFIG_HOME or \(ti/.config.
.TP
.B EDGEWISE_PYTHON
The Python that reads shards, reaches a cluster and converts TensorFlow's models. Default: python3.
.SH SEE ALSO
The full manual is in share/doc/edgewise, under the prefix of the installation.
)";

std::string roff(std::string_view text) {
  std::string escaped = "\\&";  // so that a point or a quote may come first
  for (const char c : text)
    escaped += c == '-' ? "\\-" : c == '\\' ? "\\e" : c == '~' ? "\\(ti" : std::string(1, c);
  return escaped;
}

}  // namespace

std::string manual_page(std::string_view purpose, std::span<const CommandGuide> commands) {
  std::string page = fmt::format(R"(.TH EDGEWISE 1 "" "edgewise {}"
.ad l
.nh
.SH NAME
edgewise \- quantize, compile and measure neural networks on edge devices
.SH SYNOPSIS
.B edgewise
.I command
.RI [ arguments ]
.SH DESCRIPTION
{}
Results go to stdout, and progress to stderr.
.SH COMMANDS
)",
                                 EDGEWISE_VERSION, roff(purpose));
  for (const CommandGuide& command : commands) {
    page += fmt::format(".SS {}\n{}.\n.IP\n{}\n", command.name, roff(command.summary), roff(command.example));
    for (const project::FlagKind& operand : command.operands)
      page += fmt::format(".TP\n.I {}\n{}\n", operand.flag, roff(operand.help));
    for (const project::FlagKind& flag : command.flags) {
      const std::string names = (flag.letter.empty() ? "" : "-" + flag.letter + ", ") + "--" + flag.flag;
      page += fmt::format(".TP\n\\fB{}\\fR \\fI{}\\fR\n{}\n", roff(names), roff(flag.value), roff(flag.help));
    }
  }
  return page.append(kManualEnding);
}

}  // namespace edgewise
