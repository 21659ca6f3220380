#include "targets/devices/remote_shell.h"

#include <algorithm>

#include "base/shape.h"
#include "base/text.h"
#include "host/text_file.h"
#include "targets/devices/local.h"

namespace edgewise {
namespace {

// `enter` goes into our folder, unless that is a link or another account's, as it may be in /tmp.
constexpr std::string_view kPreamble =
    R"sh(umask 077; unset CDPATH; start=$PWD; own=edgewise-$(id -u 2>&-); draft=; )sh"
    R"sh(trap '[ -z "$draft" ] || rm -f "$draft"' EXIT; trap exit HUP INT PIPE TERM; )sh"
    R"sh(enter() { cd "$start"; [ ! -L "$1/$own" ] && [ -O "$1/$own" ] && )sh"
    R"sh(cd "$1/$own" && [ ! -L store ]; })sh";

struct Platform {
  std::string abi, soc;  // the ABI is empty where we have no runner for it
  std::string kernel_abi;
};

Result<Platform> probe_platform(RemoteShell& shell) {
  const RemoteShell::Answer answer = EW_TRY(shell.ask(
      R"sh(echo "$(uname -m 2>&-)|$(getprop ro.product.cpu.abi 2>&-)|$(getprop ro.board.platform 2>&-)")sh"));
  std::vector<std::string_view> fields = split(trim_blanks(answer.text), '|');
  fields.resize(3);
  const std::string_view machine = fields[0].empty() ? fields[1] : fields[0];
  return Platform{std::string(abi_named(machine)), std::string(fields[2].substr(0, 100)),
                  std::string(machine.substr(0, 100))};
}

// A candidate for the parent of our folder.
struct ParentFolder {
  std::string name, word;
  bool may_be_made = false;
};

// Folders that outlast a reboot come first.
std::vector<ParentFolder> parent_folders(const std::string& chosen) {
  if (chosen == "~" || chosen.starts_with("~/"))
    return {{chosen, "\"$HOME\"" + shell_word(chosen.substr(1)), true}};
  if (!chosen.empty()) return {{chosen, shell_word(chosen.starts_with('/') ? chosen : "./" + chosen), true}};
  return {{"/data/local/tmp", "/data/local/tmp"},
          {"~/.cache", "\"${XDG_CACHE_HOME:-${HOME:-.}/.cache}\"", true},
          {"/var/tmp", "/var/tmp"},
          {"$TMPDIR", "\"${TMPDIR:-}\""},
          {"/tmp", "/tmp"},
          {"/dev/shm", "/dev/shm"}};
}

// Leaves the shell in a folder whose store has a runner that works.
class Installer {
 public:
  Installer(RemoteShell& shell, FileBytes file, const DeviceSettings& settings)
      : shell_(shell),
        file_(std::move(file)),
        key_(Hash::of(file_.bytes())),
        parents_(parent_folders(settings.folder)) {
    for (const std::string& word : settings.launcher) launcher_ += shell_word(word) + " ";
  }

  const Hash& key() const { return key_; }
  std::string command() const { return launcher_ + path(); }

  Result<bool> find() const {
    std::string script = "false";
    for (const ParentFolder& parent : parents_)
      script += fmt::format(" || {{ enter {} && [ -f {} ] && {}; }}", parent.word, path(), check(path()));
    return EW_TRY(shell_.ask(script)).succeeded;
  }

  // The folder that the shell is in, and then all our folders that exist.
  Result<std::vector<std::string>> folders() const {
    std::string script = "pwd";
    for (const ParentFolder& parent : parents_)
      script += fmt::format("; (enter {} && pwd) 2>&-", parent.word);
    const std::string text = EW_TRY(shell_.ask(script)).text;
    const std::vector<std::string_view> lines = split_lines(text);
    if (lines.empty()) return device_failure("the device's shell does not say where it is");
    return std::vector<std::string>(lines.begin(), lines.end());
  }

  Result<void> install(Traffic& traffic) const {
    std::vector<std::string> problems;
    for (const ParentFolder& parent : parents_) {
      if (!parent.may_be_made && !EW_TRY(shell_.ask(fmt::format("[ -d {} ]", parent.word))).succeeded)
        continue;
      const std::string problem = EW_TRY(install_in(parent, traffic));
      if (problem.empty()) return {};
      problems.push_back(fmt::format("{} {}", parent.name, problem));
      // rmdir takes only empty folders.
      EW_TRY(shell_.ask(fmt::format(
          R"sh(enter {} && {{ rm -f "$draft"; rmdir store; cd .. && rmdir "$own"; }})sh", parent.word)));
    }
    return device_failure("no folder on the device will hold the runner: {}", join(problems))
        .hint("name one with --device-dir; it needs {} MB and must allow programs to run",
              divide_up(std::ssize(file_.bytes()), 1'000'000));
  }

 private:
  std::string path() const { return "./store/" + key_.name(); }
  // The pipe keeps a damaged program from reading our commands.
  std::string check(std::string_view file) const {
    return fmt::format("true | {0}{1} --check {1}", launcher_, file);
  }

  // Returns what is wrong with the folder, or nothing.
  Result<std::string> install_in(const ParentFolder& parent, Traffic& traffic) const {
    const auto fails = [&](const std::string& script) -> Result<bool> {
      return !EW_TRY(shell_.ask(script)).succeeded;
    };
    if (EW_TRY(fails(fmt::format(R"sh(cd "$start"; mkdir -p {}/"$own")sh", parent.word))))
      return std::string("cannot be written");
    if (EW_TRY(fails("enter " + parent.word)))
      return std::string("has a folder of that name that is not ours");
    if (EW_TRY(fails(fmt::format(R"sh(draft=$PWD/store/{}.$$.part; mkdir -p store && echo exit > "$draft")sh",
                                 key_.name()))))
      return std::string("is full or read-only");
    // Only 126 means a refusal. Without /proc, busybox fails in another way to run a script.
    if (EW_TRY(fails(R"sh(chmod 700 "$draft" && { "$draft"; [ $? != 126 ]; } && true > "$draft")sh")))
      return std::string("is noexec");
    traffic.runner_bytes += std::ssize(file_.bytes());
    if (!EW_TRY(shell_.append("\"$draft\"", file_.bytes())).succeeded) return std::string("is full");
    const RemoteShell::Answer run = EW_TRY(shell_.ask(check("\"$draft\"")));
    if (!run.succeeded) {
      const std::string_view text = trim_blanks(run.text);
      return device_failure("the runner does not run there{}{}", text.empty() ? "" : ": ",
                            text.substr(0, 300))
          .hint("check --abi and --launcher");
    }
    return std::string(EW_TRY(fails(fmt::format(R"sh(mv -f "$draft" {} && draft=)sh", path()))) ? "is full"
                                                                                                : "");
  }

  RemoteShell& shell_;
  FileBytes file_;
  Hash key_;
  std::vector<ParentFolder> parents_;
  std::string launcher_;
};

bool is_emulation(const Platform& platform, std::string_view abi, const std::vector<std::string>& launcher) {
  const bool is_foreign = !platform.abi.empty() && (platform.abi == "x86_64") != (abi == "x86_64");
  return is_foreign || std::ranges::any_of(launcher, [](const std::string& word) {
           return Path(word).filename().string().starts_with("qemu");
         });
}

// `trusts_stored_runner` is false after the check of a stored runner never came back.
Result<StartedRunner> start_in(RemoteShell& shell, const DeviceSettings& settings, bool& trusts_stored_runner,
                               Traffic& traffic) {
  EW_TRY(shell.ask(kPreamble));
  const Platform platform = EW_TRY(probe_platform(shell));
  const std::string abi = settings.abi.empty() ? platform.abi : settings.abi;
  if (abi.empty()) {
    return device_failure("there is no runner for its processor, '{}'", platform.kernel_abi)
        .hint("if it can run x86_64, aarch64 or armv7 programs, name that with --abi");
  }

  const Path file = EW_TRY(device_program(abi));
  const Installer installer(shell, EW_TRY(FileBytes::open(file)), settings);
  const bool is_there = std::exchange(trusts_stored_runner, false) && EW_TRY(installer.find());
  if (!is_there) EW_TRY(installer.install(traffic));
  trusts_stored_runner = true;

  std::vector<std::string> folders = EW_TRY(installer.folders());
  const std::string folder = folders[0];
  std::erase(folders, folder);
  std::unique_ptr<Process> process = EW_TRY(shell.exec_last(installer.command()));
  return StartedRunner{std::move(process),
                       {installer.key(), folder, folders, platform.soc,
                        is_emulation(platform, abi, settings.launcher), settings.launcher}};
}

}  // namespace

Route shell_route(const DeviceSettings& settings, std::function<Result<RemoteShell>()> open_shell) {
  const auto start = [settings, open_shell = std::move(open_shell), was_reached = false,
                      trusts_stored_runner = true](Traffic& traffic) mutable -> Result<StartedRunner> {
    Result<RemoteShell> shell = open_shell();
    if (!shell.ok()) return shell.error().transient(was_reached && shell.error().is_transient());
    was_reached = true;
    return start_in(*shell, settings, trusts_stored_runner, traffic);
  };
  return {.start = start, .is_remote = true};
}

}  // namespace edgewise
