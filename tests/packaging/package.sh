#!/usr/bin/env bash
# Uses the installed library as an outside project would. usage: package.sh CHECK BUILD_FOLDER
set -euo pipefail
check=$1 build=$2
here=$(cd "$(dirname "$0")" && pwd)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"

fail() {
  echo "$*"
  exit 1
}

# The tree is moved after the install, as a package manager would move it.
install_library() {
  "$CMAKE" --install "$build" --prefix "$work/staged" >/dev/null
  mv staged prefix
  libdir=$(dirname "$(find "$work/prefix" -name libadfold.a)")
}

# The static program must still run when the shared library is gone, and the shared one must not.
run_both() {
  [[ $(LD_LIBRARY_PATH=$libdir ./shared) == '6 6 2' ]] || fail "the shared program is wrong"
  rm "$libdir"/libadfold.so*
  [[ $(./static) == '6 6 2' ]] || fail "the static program is wrong"
  [[ $(ldd ./shared) == *libadfold.so* ]] || fail "the shared program is not shared"
  [[ $(ldd ./static) != *libadfold* ]] || fail "the static program is not static"
}

refuse_flags() {
  [[ ! " $1" =~ \ -[mfO] ]] || fail "the package adds a code-generation flag: $1"
}

case $check in
  ServesFindPackage)
    install_library
    CFLAGS='' "$CMAKE" -S "$here/outside" -B . -DCMAKE_PREFIX_PATH="$work/prefix" \
      -DCMAKE_EXPORT_COMPILE_COMMANDS=ON
    "$CMAKE" --build .
    refuse_flags "$(grep '"command"' compile_commands.json)"
    run_both
    ;;
  ServesPkgConfig)
    command -v pkg-config >/dev/null || exit 77
    install_library
    export PKG_CONFIG_PATH=$libdir/pkgconfig
    shared=$(pkg-config --cflags --libs adfold)
    static=$(pkg-config --cflags --libs --static adfold)
    refuse_flags "$shared $static"
    # shellcheck disable=SC2086 # the flags are meant to be split
    "$CC" "$here/outside/main.c" $shared -o shared
    # shellcheck disable=SC2086
    "$CC" "$here/outside/main.c" ${static/-ladfold/-l:libadfold.a} -o static
    run_both
    ;;
  ConfiguresWithOnlyC)
    CXX=/no/such/compiler "$CMAKE" -S "$here/../.." -B . -DBUILD_TESTING=OFF \
      -DCMAKE_DISABLE_FIND_PACKAGE_GTest=ON -DCMAKE_DISABLE_FIND_PACKAGE_PkgConfig=ON
    ;;
  *) fail "no check named $check" ;;
esac
