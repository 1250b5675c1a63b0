# shellcheck shell=bash
# What the scripts share: finding and installing packages, and building. Nothing here writes to
# stdout, which belongs to the program that a script runs.

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)

# Without one of these, the tests or examples that need it are left out.
# shellcheck disable=SC2034 # for the scripts that source this one
test_packages=(libsleef-dev libmpfr-dev pkg-config libnlopt-dev gnuplot-nox libeigen3-dev
  libtrilinos-kokkos-dev libopenmpi-dev openmpi-bin git dpkg-dev file python3 liblapack-dev
  coinor-libipopt-dev gfortran)

say() { printf '%s: %s\n' "${0##*/}" "$*" >&2; }

# compiles COMPILER LANGUAGE HEADER [FLAG]...
compiles() { "$1" -x "$2" -E -include "$3" "${@:4}" /dev/null; }

# Whether what a Debian package provides is here. It need not have come from that package.
present() {
  case $1 in
    gcc) command -v "${CC:-cc}" ;;
    g++) command -v "${CXX:-c++}" ;;
    gfortran) command -v "${FC:-gfortran}" ;;
    python3-venv) python3 -c 'import ensurepip' ;;
    make) command -v make || command -v ninja ;;
    dpkg-dev) command -v dpkg-shlibdeps ;;
    ninja-build) command -v ninja ;;
    libc6-dev) compiles "${CC:-cc}" c stdio.h ;;
    # gcc comes with its OpenMP, and clang without.
    libomp-dev) [[ $("${CC:-cc}" --version) != *clang* ]] || compiles "${CC:-cc}" c omp.h -fopenmp ;;
    libclang-rt-dev) compgen -G "$(clang -print-runtime-dir)/libclang_rt.tsan*" ;;
    llvm) command -v llvm-symbolizer && command -v llvm-profdata && command -v llvm-cov ;;
    libsleef-dev) compiles "${CC:-cc}" c sleef.h ;;
    libmpfr-dev) compiles "${CC:-cc}" c mpfr.h ;;
    libgtest-dev) compiles "${CXX:-c++}" c++ gtest/gtest.h ;;
    libeigen3-dev) compiles "${CXX:-c++}" c++ eigen3/Eigen/src/Core/util/Constants.h ;;
    libtrilinos-kokkos-dev) compiles "${CXX:-c++}" c++ Kokkos_Macros.hpp -I/usr/include/trilinos ;;
    liblapack-dev) [[ $("${CC:-cc}" -print-file-name=liblapack.so) == /* ]] ;;
    coinor-libipopt-dev) [[ $("${CC:-cc}" -print-file-name=libipopt.so) == /* ]] ;;
    libnlopt-dev) compiles "${CC:-cc}" c nlopt.h ;;
    libopenmpi-dev) command -v mpicc ;;
    openmpi-bin) command -v mpirun ;;
    libmpich-dev) pkg-config --exists mpich ;;
    mpich) command -v mpiexec.mpich ;;
    python3-dev) [[ -e $(python3 -c 'import sysconfig; print(sysconfig.get_path("include"))')/Python.h ]] ;;
    gnuplot-nox) command -v gnuplot ;;
    qemu-user) command -v qemu-aarch64 ;;
    gcc-aarch64-linux-gnu) command -v aarch64-linux-gnu-gcc ;;
    libc6-dev-arm64-cross) compiles aarch64-linux-gnu-gcc c stdio.h ;;
    *) command -v "$1" ;;
  esac &>/dev/null
}

absent() {
  local package
  for package; do present "$package" || echo "$package"; done
}

apt_install() {
  [[ -z ${ADFOLD_NO_INSTALL:-} ]] && command -v apt-get >/dev/null || return 1
  local apt=(env DEBIAN_FRONTEND=noninteractive apt-get -qq
    -o Acquire::Retries=1 -o Acquire::http::Timeout=15 -o DPkg::Lock::Timeout=120)
  if ((EUID != 0)); then
    command -v sudo >/dev/null || return 1
    apt=(sudo "${apt[@]}")
  fi
  say "installing $*"
  # One broken source fails the update, yet the others may still have the packages.
  [[ -n ${updated:-} ]] || "${apt[@]}" update >&2 || true
  updated=yes
  "${apt[@]}" install -y --no-install-recommends "$@" >&2
}

# Installs those of the packages that are absent. Fails, naming them, if some still are.
provide() {
  local missing
  mapfile -t missing < <(absent "$@")
  ((${#missing[@]})) || return 0
  say "missing: ${missing[*]}"
  apt_install "${missing[@]}" && return
  say "please install these Debian packages, or your system's equivalents: ${missing[*]}"
  return 1
}

require() { provide "$@" || exit 1; }
prefer() { provide "$@" || say "going on without them"; }
require_toolchain() { require gcc libc6-dev libomp-dev cmake make; }

provide_clang() { provide clang && CC=clang provide libomp-dev; }

# conda_install FOLDER ARGUMENT...: conda-forge's packages, in a folder of their own under build/.
conda_install() {
  if [[ -n ${ADFOLD_NO_INSTALL:-} ]] || ! command -v micromamba >/dev/null; then
    say "$2 is missing; with micromamba on the PATH, this script gets it from conda-forge"
    return 1
  fi
  say "installing $2 from conda-forge into build/$1"
  micromamba create -y -q -p "$root/build/$1" --override-channels -c conda-forge "${@:2}" >&2
}

provide_adept() {
  compiles "${CXX:-c++}" c++ adept.h -I"$root/build/adept/include" &>/dev/null ||
    conda_install adept adept --no-deps
}

provide_sundials() {
  compiles "${CC:-cc}" c cvode/cvode.h -I"$root/build/sundials/include" &>/dev/null ||
    conda_install sundials sundials --no-deps
}

# The environment in which the Python package is built and tested. CMake looks for it there, so one
# that is incomplete is removed.
provide_python() {
  local folder=$root/build/python wanted=$root/tests/python/requirements.txt
  provide g++ python3 python3-venv python3-dev || return
  cmp -s "$wanted" "$folder/requirements.txt" && return
  [[ -z ${ADFOLD_NO_INSTALL:-} ]] || return
  say "installing the packages of tests/python/requirements.txt from PyPI into build/python"
  python3 -m venv "$folder" >&2 && "$folder/bin/pip" install -q --no-compile -r "$wanted" >&2 &&
    cp "$wanted" "$folder" && return
  rm -rf "$folder"
  return 1
}

# logged PRESET COMMAND...: runs it in the project's root, and shows its output only if it fails.
logged() {
  local log=$root/build/$1.log
  (cd "$root" && "${@:2}") &>>"$log" && return
  cat "$log" >&2
  say "the build failed"
  exit 1
}

configure() {
  mkdir -p "$root/build"
  : >"$root/build/$1.log"
  if present ninja-build; then export CMAKE_GENERATOR=${CMAKE_GENERATOR:-Ninja}; fi
  logged "$1" cmake --preset "$1"
}

# build PRESET [TARGET]
build() {
  say "building in build/$1 (log: build/$1.log)"
  export CMAKE_BUILD_PARALLEL_LEVEL=${CMAKE_BUILD_PARALLEL_LEVEL:-$(getconf _NPROCESSORS_ONLN)}
  configure "$1"
  logged "$1" cmake --build --preset "$1" ${2:+--target "$2"}
}
