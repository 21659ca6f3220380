#include "cli/console.h"

namespace edgewise::cli {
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

std::string manual_page() {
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
                                 EDGEWISE_VERSION, roff(kPurpose));
  for (const Command& command : commands()) {
    page += fmt::format(".SS {}\n{}.\n.IP\n{}\n", command.name, roff(command.summary), roff(command.example));
    for (const Option& option : options_of(command)) {
      const std::string names = (option.alias.empty() ? "" : option.alias + ", ") + "--" + option.name;
      page += option.is_positional()
                  ? fmt::format(".TP\n.I {}\n", option.name)
                  : fmt::format(".TP\n\\fB{}\\fR \\fI{}\\fR\n", roff(names), roff(option.value_name));
      page += roff(option.help) + "\n";
    }
  }
  return page.append(kManualEnding);
}

}  // namespace

Action manual_command(OptionTable& /*options*/) {
  return [](Console& console, const Settings& /*flags*/) -> Result<Outcome> {
    if (console.is_json()) return invalid("a manual page has no form in JSON");
    return console.write(manual_page());
  };
}

}  // namespace edgewise::cli
