# shellcheck shell=bash
# What the scripts share. Sourcing it moves to the repository's root.
set -euo pipefail
CDPATH='' cd -- "$(dirname -- "${BASH_SOURCE[0]}")/.."

DEVICE_PACKAGES=(
  cmake ninja-build pkg-config flatbuffers-compiler libflatbuffers-dev libfmt-dev libhwy-dev libxxhash-dev
  opencl-c-headers
)
BUILD_PACKAGES=(
  "${DEVICE_PACKAGES[@]}" g++
  libarchive-dev libcli11-dev libcsv-dev libcurl4-openssl-dev libeigen3-dev libjpeg62-turbo-dev libminizip-dev
  libonnx-dev libprotobuf-dev libsimdjson-dev libspng-dev libssl-dev libxlsxwriter-dev libyaml-cpp-dev
  nlohmann-json3-dev zlib1g-dev
)
UNIT_TEST_PACKAGES=(googletest libgmock-dev libgtest-dev libsimde-dev)
OPENCL_PACKAGES=(ocl-icd-libopencl1 pocl-opencl-icd)
SANITIZER_PACKAGES=(clang libclang-rt-14-dev)
VENV=build/venv
TORCH=build/torch
DYNAMIC_KIT=build/dynamic-kit

say() { printf '==> %s\n' "$*" >&2; }

die() {
  printf 'error: %s\n' "$*" >&2
  exit 1
}

# install_packages PACKAGE...: installs those that are missing.
install_packages() {
  if ! command -v dpkg-query >/dev/null; then
    say "This is not Debian, so nothing is installed. You need the equivalents of: $*"
    return
  fi
  local package missing=() as_root=()
  for package in "$@"; do
    # shellcheck disable=SC2016  # dpkg-query expands it
    if [[ $(dpkg-query --show --showformat='<${db:Status-Status}>' "$package" 2>/dev/null) != *'<installed>'* ]]; then
      missing+=("$package")
    fi
  done
  ((${#missing[@]})) || return 0

  if ((EUID != 0)); then
    command -v sudo >/dev/null ||
      die "packages are missing and there is no sudo; as root, run: apt-get update && apt-get install ${missing[*]}"
    as_root=(sudo)
  fi
  say "Installing ${missing[*]}"
  "${as_root[@]}" apt-get update -qq || say "Could not refresh every package list; trying with those at hand"
  "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "${missing[@]}" >&2
}

# debian_mirror: the one that this system uses.
debian_mirror() {
  # shellcheck disable=SC2016  # apt expands it
  apt-get indextargets --no-release-info --format '$(REPO_URI)' 'Release: bookworm' | sed -n 1p
}

# install_dynamic_kit: ONNX Runtime with its header, and glibc 2.28 for each kind of board, from conda-forge.
install_dynamic_kit() {
  [[ -d $DYNAMIC_KIT ]] && return
  if ! command -v micromamba >/dev/null; then
    say "Without micromamba, the dynamic runner needs the system's onnxruntime_c_api.h, and a glibc as new as this one"
    return
  fi
  say "Installing what the dynamic runner is built with into $DYNAMIC_KIT"
  micromamba create --yes --quiet --no-deps --prefix "$PWD/$DYNAMIC_KIT" --override-channels --channel conda-forge \
    'onnxruntime-cpp=1.24.2=*cpu*' libstdcxx libgcc sysroot_linux-64=2.28 sysroot_linux-aarch64=2.28 >&2 && return
  rm -rf "$DYNAMIC_KIT"
  say "That failed, so the system's header and glibc will have to do"
}

# install_for_preset PRESET [PACKAGE...]: installs what a CMake preset needs, and any others, in one go.
install_for_preset() {
  local preset=$1
  shift
  case $preset in
    release) install_packages "${BUILD_PACKAGES[@]}" "$@" ;;
    dev) install_packages "${BUILD_PACKAGES[@]}" "${UNIT_TEST_PACKAGES[@]}" "$@" ;;
    sanitize) install_packages "${BUILD_PACKAGES[@]}" "${UNIT_TEST_PACKAGES[@]}" "${SANITIZER_PACKAGES[@]}" "$@" ;;
    tsan) install_packages "${DEVICE_PACKAGES[@]}" "${UNIT_TEST_PACKAGES[@]}" "${SANITIZER_PACKAGES[@]}" "$@" ;;
    x86_64) install_packages "${DEVICE_PACKAGES[@]}" "$([[ $(uname -m) == x86_64 ]] && echo g++ || echo g++-x86-64-linux-gnu)" "$@" ;;
    aarch64) install_packages "${DEVICE_PACKAGES[@]}" g++-aarch64-linux-gnu "$@" ;;
    armv7) install_packages "${DEVICE_PACKAGES[@]}" g++-arm-linux-gnueabihf "$@" ;;
    android-aarch64 | android-armv7)
      [[ -f ${ANDROID_NDK:-}/build/cmake/android.toolchain.cmake ]] || die "set ANDROID_NDK to the folder of an Android NDK, r26 or later"
      install_packages "${DEVICE_PACKAGES[@]}" "$@"
      ;;
    *) die "unknown preset '$preset'; choose release, dev, sanitize, x86_64, aarch64, armv7, android-aarch64 or android-armv7" ;;
  esac
  install_dynamic_kit
}

# other_abis: the kinds of board that need a cross compiler here.
other_abis() {
  local abi
  for abi in x86_64 aarch64 armv7; do
    [[ $(uname -m) == "$abi"* ]] || echo "$abi"
  done
}

# configure PRESET [CMAKE_OPTION...]: warnings and errors still show.
configure() { cmake --preset "$@" >/dev/null; }

# build_program PRESET: the program and its runner, without tests.
build_program() {
  say "Building build/$1/bin/edgewise"
  configure "$1"
  cmake --build --preset "$1" --target edgewise edgewise-runner >&2
}

# build_runner PRESET: a board's runners, with copies where the release program looks for them.
build_runner() {
  say "Building build/release/bin/edgewise-runner-$1"
  configure "$1"
  cmake --build --preset "$1" --target edgewise-runner >&2
  local program
  for program in "build/$1"/bin/edgewise-{runner,dynamic,runtime}; do
    [[ ! -f $program ]] || install -D "$program" "build/release/bin/${program##*/}-$1"
  done
}

# build_android_runner PRESET: Android runs the static Linux runner as it is, but has its own dynamic linker.
build_android_runner() {
  say "Building build/release/bin/edgewise-dynamic-$1"
  configure "$1"
  cmake --build --preset "$1" --target edgewise-dynamic edgewise_runtime_object >&2
  local program
  for program in edgewise-{dynamic,runtime}; do
    install -D "build/$1/bin/$program" "build/release/bin/$program-$1"
  done
}

# install_python REQUIREMENTS_FILE: pip fetches nothing when the pinned versions are there.
install_python() {
  if ! "$VENV/bin/python" -m pip --version &>/dev/null; then
    say "Making $VENV"
    python3 -m venv --clear "$VENV"
  fi
  "$VENV/bin/python" -m pip install --quiet --disable-pip-version-check --requirement "$1"
}

# pip_on_built_programs ENVIRONMENT PIP_COMMAND...: makes the Python package from build/release, without rebuilding it.
pip_on_built_programs() {
  "$1/bin/python" -m pip "${@:2}" --quiet --disable-pip-version-check --no-deps --no-build-isolation \
    --config-settings "cmake.define.EDGEWISE_PROGRAMS=$PWD/build/release/bin" \
    --config-settings "build-dir=$PWD/$1-module" .
}

# install_torch: PyTorch is some gigabytes, so it has an environment of its own.
install_torch() {
  "$TORCH/bin/python" -c 'import onnx, timm, torch, torchvision' &>/dev/null && return
  say "Installing PyTorch into $TORCH"
  rm -rf "$TORCH"
  if command -v micromamba >/dev/null; then # conda-forge has a build without CUDA, which is far smaller
    micromamba create --yes --quiet --prefix "$PWD/$TORCH" --override-channels --channel conda-forge \
      python=3.11 pip pytorch-cpu torchvision timm onnx
  else
    install_packages python3-venv
    python3 -m venv "$TORCH"
    "$TORCH/bin/python" -m pip install --quiet --disable-pip-version-check torch torchvision timm onnx
  fi
}

# run_tests PRESET [PYTEST_OPTION...]: sets up, builds everything, and runs both kinds of test.
run_tests() {
  local preset=$1
  shift
  install_for_preset "$preset" "${UNIT_TEST_PACKAGES[@]}" "${OPENCL_PACKAGES[@]}" \
    dataset-fashion-mnist fish groff-base make oclgrind openssl python3-{dev,venv} strace zsh
  install_python requirements/test.txt
  say "Building the $preset preset with its tests"
  configure "$preset" -DEDGEWISE_TESTS=ON
  cmake --build --preset "$preset"
  [[ $preset != release ]] || pip_on_built_programs "$VENV" install
  say "Unit tests"
  ctest --preset "$preset" --parallel "$(nproc)"
  say "End-to-end tests"
  EDGEWISE=$PWD/build/$preset/bin/edgewise "$VENV/bin/python" -m pytest "$@"
}
