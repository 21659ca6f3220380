// ssh://[USER@]HOST[:PORT], through the user's own client. Nothing here changes how host keys are checked.
#include "targets/devices/ssh.h"

#include <fcntl.h>

#include <cmath>
#include <cstdio>

#include "base/environment.h"
#include "host/text_file.h"
#include "targets/devices/local.h"
#include "targets/devices/remote_shell.h"

namespace edgewise {
namespace {

// For the program that ssh starts: the name of the variable with the password, and the host that it is for.
constexpr const char *kPasswordVariable = "EDGEWISE_ASKPASS_VARIABLE",
                     *kPasswordHost = "EDGEWISE_ASKPASS_HOST";

bool mentions(std::string_view text, std::string_view part) {
  return text.find(part) != std::string_view::npos;
}

Error with_ssh_hint(const Error& error) {
  if (mentions(error.message(), "Host key verification failed"))
    return error.hint("connect once with ssh itself, and check the key that it shows").transient(false);
  if (mentions(error.message(), "Permission denied") || mentions(error.message(), "authentication failures"))
    return error.hint("check the user, and the key or --password-env").transient(false);
  return error;
}

class SshClient {
 public:
  SshClient(const std::string& user, Endpoint endpoint, const DeviceSettings& settings)
      : settings_(settings), host_(std::move(endpoint.host)) {
    const auto add = [&](const char* flag, const std::string& value) {
      if (!value.empty()) client_ = client_.with({flag, value});
    };
    add("-F", settings.ssh_config);
    add("-l", user);
    add("-p", endpoint.port);
    // What an entry asks for a person's session would break ours, or clash with theirs.
    add("-o", "RemoteCommand=none");
    add("-o", "ClearAllForwardings=yes");
    // So that ssh ends by itself on a dead link, even if this program has been killed.
    const double seconds = std::ceil(settings.silence_limit);
    add("-o", fmt::format("ConnectTimeout={:.0f}", seconds));
    add("-o", fmt::format("ServerAliveInterval={:.0f}", seconds));
  }

  // Opens a shell on the device.
  Result<RemoteShell> operator()() {
    if (!is_on_path("ssh"))
      return device_failure("ssh is not installed").hint("install the package openssh-client");
    Launch launch = settings_.password_variable.empty() ? client_ : EW_TRY(client_with_password());
    if (avoids_master_) launch = launch.with({"-o", "ControlPath=none"});
    // At a terminal, ssh may be waiting for its user to type.
    constexpr double kTypingSeconds = 120;
    const bool may_prompt =
        launch.variables.empty() && Descriptor(::open("/dev/tty", O_RDWR | O_CLOEXEC)).is_open();
    const double silence = settings_.silence_limit;
    Result<RemoteShell> shell = RemoteShell::open(launch.with({"--", host_, "sh"}),
                                                  silence + 2 + (may_prompt ? kTypingSeconds : 0), silence);
    if (shell.ok()) return shell;
    // A shared connection of the user's may be what is dead, or may be the only way in, so tries alternate.
    return std::exchange(avoids_master_, !avoids_master_) ? shell.error() : with_ssh_hint(shell.error());
  }

 private:
  Result<Launch> client_with_password() const {
    if (!environment_value(settings_.password_variable.c_str()))
      return invalid("the variable that --password-env names is not set")
          .hint("give its name, not its value");
    // Prompts name the host as the user's config resolves it.
    std::string prompted = host_;
    const std::string config = EW_TRY(output_of(client_.with({"-G", "--", host_}), settings_.silence_limit));
    for (const std::string_view key : {"hostname ", "hostkeyalias "}) {
      for (const std::string_view line : split_lines(config)) {
        if (line.starts_with(key)) prompted = line.substr(key.size());
      }
    }
    const Path program = EW_TRY(beside_program("edgewise"));
    Launch launch = client_.with({"-o", "BatchMode=no", "-o", "NumberOfPasswordPrompts=1"});
    launch.variables = {"SSH_ASKPASS=" + program.string(), "SSH_ASKPASS_REQUIRE=force",
                        fmt::format("{}={}", kPasswordVariable, settings_.password_variable),
                        fmt::format("{}={}", kPasswordHost, prompted)};
    return launch;
  }

  DeviceSettings settings_;
  std::string host_;
  bool avoids_master_ = false;
  Launch client_{{"ssh", "-T", "-x", "-e", "none"}};
};

}  // namespace

// A jump host's prompt, a key's passphrase and the question about an unknown host key all come here too, and
// get no answer.
std::optional<int> answer_ssh_prompt(const char* prompt) {
  const char *variable = environment_value(kPasswordVariable), *host = environment_value(kPasswordHost);
  if (!variable || !host) return std::nullopt;
  const char* password = environment_value(variable);
  const std::string_view text = prompt ? prompt : "";
  const bool is_ours = text.ends_with(fmt::format("@{}'s password: ", host)) ||
                       (text.starts_with('(') && mentions(text, "assword") &&
                        text.substr(0, text.find(')')).ends_with(fmt::format("@{}", host)));
  return is_ours && password && std::puts(password) >= 0 ? 0 : 1;
}

Result<Routes> ssh_routes(std::string_view location, const DeviceSettings& settings) {
  if (!settings.soc.empty()) return cannot_apply("--soc");
  const size_t at = location.rfind('@');
  const std::string user(location.substr(0, at == std::string_view::npos ? 0 : at));
  // Older clients hand the name to a ProxyCommand's shell as it is.
  if (user.starts_with('-') || user.find_first_of(" \t\n'\"`$;&|<>(){}") != std::string::npos)
    return invalid("'{}' is not the name of a user", user);
  if (location.ends_with('/')) location.remove_suffix(1);
  const Endpoint endpoint = EW_TRY(Endpoint::parse(location.substr(at + 1)));
  return Routes{shell_route(settings, SshClient(user, endpoint, settings))};
}

}  // namespace edgewise
