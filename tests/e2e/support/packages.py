"""Unpacks what `edgewise package` wrote, and builds programs against it as its user would."""

import os
import subprocess
from dataclasses import dataclass
from pathlib import Path

import numpy as np


def succeed(*command, **options):
    done = subprocess.run([str(word) for word in command], capture_output=True, text=True, **options)
    assert done.returncode == 0, f"{done.args}\n{done.stdout}\n{done.stderr}"
    return done.stdout


@dataclass
class Package:
    root: Path

    @staticmethod
    def of(edgewise, *arguments, name="app"):
        edgewise("package", *arguments, "-o", f"{name}.tar.gz")
        (edgewise.folder / "unpacked").mkdir(exist_ok=True)
        succeed("tar", "-xzf", f"{name}.tar.gz", "-C", "unpacked", cwd=edgewise.folder)
        return Package(edgewise.folder / "unpacked" / name)

    def library(self, arch="x86_64"):
        return self.root / f"lib/{arch}/lib{self.root.name}.a"

    def flags(self, arch="x86_64"):
        environment = os.environ | {"PKG_CONFIG_PATH": str(self.root / f"lib/{arch}/pkgconfig")}
        return succeed("pkg-config", "--cflags", "--libs", self.root.name, env=environment).split()

    def build_example(self, *cmake_options):
        build = self.root.parent / f"build{len(list(self.root.parent.iterdir()))}"
        strict = "-DCMAKE_C_FLAGS=-std=c99 -pedantic -Wall -Wextra -Werror -Wl,--fatal-warnings"
        succeed("cmake", "-G", "Ninja", "-S", self.root / "example", "-B", build, strict, *cmake_options)
        succeed("cmake", "--build", build)
        return build / "example"

    def run(self, command, model, picture, *options):
        """What the example says, and its one output."""
        picture.tofile(self.root / "x.bin")
        said = succeed(*command, model, "x.bin", "y.bin", *options, cwd=self.root)
        return said, np.fromfile(self.root / "y.bin", np.float32)[None]
