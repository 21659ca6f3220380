"""Real ssh and adb servers as boards. They start only in the private namespaces of scripts/rigs.sh."""

import os
import re
import shutil
import signal
import socket
import subprocess
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from pathlib import Path

import pytest
from harness import wait_for
from relay import Relay

# adbd also listens on vsock, which a network namespace does not contain.
NO_VSOCK = """
#include <errno.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>
int socket(int domain, int type, int protocol) {
  if (domain != AF_VSOCK) return syscall(SYS_socket, domain, type, protocol);
  errno = EAFNOSUPPORT;
  return -1;
}
"""


def unavailable(reason):
    (pytest.fail if os.environ.get("EDGEWISE_REQUIRE_RIGS") else pytest.skip)(
        f"the rig cannot start: {reason}"
    )


def call(*words, **options):
    return subprocess.run(list(map(str, words)), check=True, capture_output=True, text=True, **options).stdout


def tool(name):
    return shutil.which(name, path=f"{os.environ['PATH']}:/usr/sbin") or unavailable(
        f"{name} is not installed"
    )


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


def is_listening(port):
    rows = (
        line.split() for name in ("tcp", "tcp6") for line in Path("/proc/net", name).read_text().splitlines()
    )
    return any(row[1].endswith(f":{port:04X}") and row[3] == "0A" for row in rows)


def install(program, root, libraries=""):
    """Copies a program to the /bin of a root folder, with the libraries that it needs."""
    shutil.copy(program, root / "bin")
    needed = call("ldd", program, env={**os.environ, "LD_LIBRARY_PATH": str(libraries)})
    for library in map(Path, re.findall(r"(/\S+) \(0x", needed)):
        place = root / ("lib64" if library.name.startswith("ld-") else "lib")
        place.mkdir(exist_ok=True)
        if not (place / library.name).exists():
            shutil.copy(library, place)


def make_kit(kit):
    """Keys, and a root folder with busybox and little else: no /proc, scp, sftp or Python."""
    root = kit / "root"
    for folder in ("bin", "dev", "etc", "root/.ssh", "tmp"):
        (root / folder).mkdir(parents=True)
    (root / "tmp").chmod(0o1777)
    shutil.copy(tool("busybox"), root / "bin")
    for applet in set(call("busybox", "--list").split()) - {"busybox"}:
        (root / "bin" / applet).symlink_to("busybox")
    install(tool("dropbear"), root)
    install(tool("qemu-aarch64"), root)
    for name in ("key", "host_key"):
        call(tool("ssh-keygen"), "-q", "-t", "ed25519", "-N", "", "-f", kit / name)
    call(tool("dropbearconvert"), "openssh", "dropbear", kit / "host_key", root / "etc/host_key")
    shutil.copy(kit / "key.pub", root / "root/.ssh/authorized_keys")


@dataclass
class Board:
    lab: "Lab"
    root: Path  # what it sees as /
    port: int
    scheme: str  # all of an address before the port
    server: subprocess.Popen | None = None

    @property
    def address(self):
        return f"{self.scheme}{self.port}"

    def behind(self, relay):
        return f"{self.scheme}{relay.port}"

    def relay(self):
        return self.lab.stack.enter_context(Relay(self.port))

    def write(self, path, text, mode=0o644):
        file = self.root / path
        file.parent.mkdir(parents=True, exist_ok=True)
        file.unlink(missing_ok=True)  # it may be a link to the kit's
        file.write_text(text)
        file.chmod(mode)

    def replace_tool(self, name, script):
        """Not on busybox, whose shell prefers its own."""
        self.write(".bashrc", "PATH=$HOME/bin:$PATH\n")
        self.write(f"bin/{name}", f"#!/bin/sh\n{script}\n", 0o755)

    def mount(self, path, options):
        """Puts a small disk of its own there."""
        (self.root / path).mkdir(parents=True, exist_ok=True)
        self.lab.mount("-t", "tmpfs", "-o", options, "tmpfs", self.root / path)

    def stored(self):
        """The files of its store, the largest first."""
        files = [file for file in self.root.glob("**/edgewise-*/store/*") if file.is_file()]
        return sorted(files, key=lambda file: -file.stat().st_size)

    def processes(self):
        """The id and name of each that the server has started."""
        found = {}
        for entry in Path("/proc").glob("[0-9]*"):
            with suppress(OSError):
                name = (entry / "comm").read_text().strip()
                is_ours = any((entry / link).readlink().is_relative_to(self.root) for link in ("root", "cwd"))
                if is_ours and name not in ("dropbear", "adbd"):
                    found[int(entry.name)] = name
        return found

    def runners(self):
        """The runner, and then its engines."""
        return sorted(id for id, name in self.processes().items() if re.fullmatch("[0-9a-f]{15}", name))


class Lab:
    def __init__(self, folder, kit):
        if "EDGEWISE_RIGS" not in os.environ or [name for _, name in socket.if_nameindex()] != ["lo"]:
            unavailable("it needs private namespaces, which scripts/test-devices makes when root runs it")
        self.folder, self.kit, self.unpacked = folder, kit, Path(os.environ["EDGEWISE_RIGS"])
        self.stack = ExitStack()
        if not (kit / "root/root/.ssh/authorized_keys").exists():
            shutil.rmtree(kit, ignore_errors=True)
            make_kit(kit)

        self.ssh_config, self.known_hosts = folder / "ssh_config", folder / "known_hosts"
        self.known_hosts.write_text("board " + (kit / "host_key.pub").read_text())
        self.ssh_config.write_text(
            f"Host *\n IdentityFile {kit}/key\n IdentitiesOnly yes\n IdentityAgent none\n"
            f" HostKeyAlias board\n UserKnownHostsFile {self.known_hosts}\n GlobalKnownHostsFile none\n"
        )
        # ssh finds its user's config through the account and not through $HOME, so a wrapper names ours.
        (folder / "bin").mkdir()
        (folder / "bin/ssh").write_text(f'#!/bin/sh\nexec {tool("ssh")} -F {self.ssh_config} "$@"\n')
        (folder / "bin/ssh").chmod(0o755)
        self.adb_port = free_port()
        self.environment = {
            "PATH": f"{folder}/bin:{os.environ['PATH']}",
            "HOME": str(folder),
            "ANDROID_ADB_SERVER_PORT": str(self.adb_port),
            "ADB_MDNS": "0",
            "ADB_LOCAL_TRANSPORT_MAX_PORT": "0",  # or the server looks for emulators
        }

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.stack.close()

    @staticmethod
    def argument_lists():
        """Those of all processes."""
        found = b""
        for file in Path("/proc").glob("[0-9]*/cmdline"):
            with suppress(OSError):
                found += file.read_bytes()
        return found

    def mount(self, *arguments):
        call("mount", *arguments)
        self.stack.callback(call, "umount", "--lazy", arguments[-1])

    @staticmethod
    def remount(path, options):
        call("mount", "-o", f"remount,{options}", path)

    def serve(self, port, *command, **environment):
        log = self.stack.enter_context((self.folder / f"{port}.log").open("w"))
        server = subprocess.Popen(
            list(map(str, command)),
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
            env={"PATH": "/bin:/usr/bin:/usr/sbin", **environment},
            start_new_session=True,
        )

        @self.stack.callback
        def stop():
            with suppress(ProcessLookupError):
                os.killpg(server.pid, signal.SIGKILL)
            server.wait()

        wait_for(lambda: is_listening(port) or server.poll() is not None)
        if server.poll() is not None:
            unavailable(Path(log.name).read_text())
        return server

    def new_board(self, scheme):
        port = free_port()
        board = Board(self, self.folder / str(port), port, scheme)
        call("cp", "--archive", "--link", self.kit / "root", board.root)
        for device in ("null", "urandom"):
            (board.root / "dev" / device).touch()
            self.mount("--bind", f"/dev/{device}", board.root / "dev" / device)
        board.write("etc/passwd", "root:*:0:0::/root:/bin/sh\n")
        board.write("etc/group", "root:x:0:\n")
        return board

    def dropbear(self, password=None):
        """A minimal board. With a password, the account is `pi`, which is not root and has no key."""
        board = self.new_board(f"ssh://{'pi' if password else 'root'}@127.0.0.1:")
        if password:
            digest = call(tool("openssl"), "passwd", "-6", "-stdin", input=password).strip()
            board.write("etc/passwd", f"pi:{digest}:1000:1000::/:/bin/sh\n")
        options = ("-F", "-E", "-r", "/etc/host_key", "-p", f"127.0.0.1:{board.port}")
        board.server = self.serve(board.port, "chroot", board.root, "/bin/dropbear", *options)
        return board

    def openssh(self):
        """A full Linux board: this machine, with an account, a /run and a lock of its own."""
        server = self.unpacked / "openssh/usr/sbin/sshd"
        if not server.exists():
            unavailable("OpenSSH's server was not unpacked")
        port = free_port()
        board = Board(self, self.folder / str(port), port, "ssh://root@127.0.0.1:")
        board.write("passwd", f"root:*:0:0::{board.root}:/bin/bash\nsshd:*:101:65534::/run/sshd:/bin/false\n")
        board.write("banner", "")
        board.write(
            "config",
            f"ListenAddress 127.0.0.1:{port}\nHostKey {self.kit}/host_key\n"
            f"AuthorizedKeysFile {self.kit}/key.pub\nPasswordAuthentication no\nUsePAM no\nStrictModes no\n"
            f"PidFile none\nBanner {board.root}/banner\nSetEnv EDGEWISE_LOCK={board.root}/lock\n",
        )
        script = 'mount --bind "$1/passwd" /etc/passwd && mount -t tmpfs tmpfs /run && mkdir /run/sshd && '
        script += 'exec "$0" -D -e -f "$1/config"'
        board.server = self.serve(port, "unshare", "--mount", "sh", "-c", script, server, board.root)
        return board

    def phone(self, soc="taro", abis="x86,x86_64"):
        """The real adbd, on the minimal board."""
        server = self.unpacked / "adbd/usr/sbin/adbd"
        if not server.exists():
            unavailable("adbd was not unpacked")
        root = self.kit / "root"
        if not (root / "lib/novsock.so").exists():
            install(server, root, next(self.unpacked.glob("adbd/usr/lib/*/android")))
            call(tool("cc"), "-shared", "-fPIC", "-xc", "-", "-o", root / "lib/novsock.so", input=NO_VSOCK)
        if not is_listening(self.adb_port):
            self.serve(self.adb_port, tool("adb"), "nodaemon", "server", **self.environment)

        board = self.new_board("adb://127.0.0.1:")
        (board.root / "data/local/tmp").mkdir(parents=True)
        properties = f"ro.board.platform) echo {soc};; ro.product.cpu.abilist) echo {abis};;"
        board.write("bin/getprop", f"#!/bin/sh\ncase $1 in {properties} esac\n", 0o755)
        settings = (f"ADBD_PORT={board.port}", "LD_PRELOAD=/lib/novsock.so")
        board.server = self.serve(board.port, "chroot", board.root, "/bin/env", *settings, "/bin/adbd")
        assert "novsock.so" in Path(f"/proc/{board.server.pid}/maps").read_text()
        return board

    def call_it_board(self, board, names="board"):
        host = f"Host {names}\n HostName 127.0.0.1\n Port {board.port}\n User root\n"
        self.ssh_config.write_text(host + self.ssh_config.read_text())

    def share_a_connection(self, address):
        """Leaves a master connection open, as a user's config may."""
        control = self.folder / "control"
        self.ssh_config.write_text(self.ssh_config.read_text() + f" ControlPath {control}\n")
        master = self.stack.enter_context(subprocess.Popen(["ssh", "-M", "-N", address]))
        self.stack.callback(master.kill)
        wait_for(control.exists)

    def attach(self, phone):
        """Makes adb list it, as it would one on USB."""
        serial = phone.address.removeprefix("adb://")
        call("adb", "connect", serial)
        call("adb", "-s", serial, "wait-for-device")
        return phone
