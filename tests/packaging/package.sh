#!/usr/bin/env bash
# Uses the library as an outside project would. usage: package.sh CHECK BUILD_FOLDER
# CC, CXX and FC are that project's compilers, and LANGUAGES its languages, one at a time.
# With QUICK set, a subproject is only configured, and a package only runs its demo.
set -euo pipefail
check=$1 build=$2
here=$(cd "$(dirname "$0")" && pwd)
source=$here/../..
read -ra languages <<<"${LANGUAGES:-C CXX}"
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"
unset CFLAGS CXXFLAGS FFLAGS CMAKE_BUILD_TYPE

# A program that starts without mpirun is one rank, and needs neither a daemon nor the network.
export OMPI_MCA_ess_singleton_isolated=1 OMPI_MCA_pml=ob1 OMPI_MCA_btl=self
has() { [[ -e $build/libadfold_$1.a ]]; }
components=''
for component in mpi lapack; do ! has $component || components+="$component;"; done
fortran_components=''
for component in fortran fortran_mpi; do ! has $component || fortran_components+="$component;"; done

fail() {
  echo "$*"
  exit 1
}

skip_without() { for tool; do command -v "$tool" >/dev/null || exit 77; done; }

# The tree is moved after the install, as a package manager would move it.
install_library() {
  cmake --install "$build" --prefix "$work/staged" >/dev/null
  mv staged prefix
  libdir=$(dirname "$(find "$work/prefix" -name libadfold.a)")
}

# run_both PREFIX: runs the programs PREFIXshared and PREFIXstatic.
run_both() {
  [[ $("$1"shared) == '6 6 2' ]] || fail "$1shared is wrong"
  [[ $("$1"static) == '6 6 2' ]] || fail "$1static is wrong"
  [[ $(ldd "$1"shared) == *libadfold.so* ]] || fail "$1shared is not shared"
  [[ $(ldd "$1"static) != *libadfold* ]] || fail "$1static is not static"
}

# The one exception keeps a plugin with the static library loaded while its threads live.
refuse_flags() {
  [[ ! " ${1//-Wl,-z,nodelete/}" =~ \ -([mfOgWU]|DNDEBUG|D_GNU) ]] || fail "adfold adds a flag to the user's code: $1"
}

# configure_outside LANGUAGE ROUTE [OPTION]...
configure_outside() {
  cmake -S "$here/outside" -B out -DLANGUAGE="$1" -DROUTE="$2" -DCOMPONENTS="$components" \
    -DCMAKE_EXPORT_COMPILE_COMMANDS=ON "${@:3}"
  local commands
  commands=$(grep -E '"command".* CMakeFiles/(shared|static)\.dir' out/compile_commands.json)
  refuse_flags "$commands"
}

run_outside() {
  cmake --build out
  run_both out/
  ! has mpi || run_both out/ranks_
  ! has lapack || run_both out/dense_
}

serve_find_package() {
  for language in "${languages[@]}"; do
    configure_outside "$language" find_package -DCMAKE_PREFIX_PATH="$1"
    run_outside
  done
}

# link_both PACKAGE PREFIX COMPILER ARGUMENT...
link_both() {
  local shared static
  shared=$(pkg-config --cflags --libs "$1")
  static=$(pkg-config --cflags --libs --static "$1" | sed -E 's/-l(adfold\w*)/-l:lib\1.a/g')
  refuse_flags "$shared $static"
  # shellcheck disable=SC2086 # the flags are meant to be split
  "${@:3}" $shared -o "$2"shared && "${@:3}" $static -o "$2"static
  run_both "$2"
}

# as_subproject ROUTE ADFOLD. The languages share one build of the library, which is not optimised.
as_subproject() {
  for language in "${languages[@]}"; do
    configure_outside "$language" "$1" -DADFOLD="$2"
    [[ $(ctest --test-dir out -N) == *'Total Tests: 0'* ]] || fail "the subproject adds tests"
    grep -qx 'CMAKE_BUILD_TYPE:STRING=' out/CMakeCache.txt || fail "the build type has changed"
    ! grep -E '"file": .*/(tests|bench|examples)/' out/compile_commands.json | grep -v /outside/ ||
      fail "the subproject builds programs"
    cmake --install out --prefix "$work/installed"
    [[ ! -e installed && ! -e out/CPackConfig.cmake ]] || fail "the subproject installs itself"
    [[ -n ${QUICK:-} ]] || run_outside
  done
}

# The demo must find the package's own library. Its field is the benchmark's small cfl.
run_demo() {
  [[ $(ldd "$1/bin/adfold-demo") == *"libadfold.so.0.2 => $1/"* ]] || fail "it is another library"
  [[ $("$1/bin/adfold-demo" --size 37) == *'speed is 4.573873012196'* ]] || fail "the demo is wrong"
}

case $check in
  ServesFindPackage)
    install_library
    serve_find_package "$work/prefix"
    ;;
  ServesPkgConfig)
    skip_without pkg-config
    install_library
    export PKG_CONFIG_PATH=$libdir/pkgconfig
    export LD_LIBRARY_PATH=$libdir${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}
    link_both adfold ./c_ "$CC" "$here/outside/main.c"
    [[ ${languages[*]} != *CXX* ]] || link_both adfold ./cxx_ "$CXX" -std=c++17 "$here/outside/main.cpp"
    ! has lapack || link_both adfold-lapack ./dense_ "$CC" "$here/outside/dense.c"
    ! has mpi || OMPI_CC=$CC link_both adfold-mpi ./ranks_ mpicc "$here/outside/ranks.c"
    ;;
  ServesFortran)
    has fortran || exit 77
    install_library
    components=$fortran_components configure_outside Fortran find_package -DCMAKE_PREFIX_PATH="$work/prefix"
    cmake --build out
    run_both out/
    ! has fortran_mpi || run_both out/ranks_
    ;;
  ServesAddSubdirectory) as_subproject add_subdirectory "$source" ;;
  ServesFetchContent)
    skip_without git
    # A repository of the files as they are now, whether or not they are committed.
    git init -q --bare -b main adfold.git
    snapshot=(git --git-dir="$work/adfold.git" --work-tree="$source")
    "${snapshot[@]}" add -A
    "${snapshot[@]}" -c user.name=test -c user.email= -c commit.gpgsign=false commit -qm Snapshot
    as_subproject FetchContent "file://$work/adfold.git"
    ;;
  RunsFromTheTarball)
    cpack --config "$build/CPackConfig.cmake" -G TGZ -B packed
    mkdir unpacked
    tar -xzf packed/adfold-*.tar.gz -C unpacked --strip-components=1
    run_demo "$work/unpacked"
    [[ -n ${QUICK:-} ]] || serve_find_package "$work/unpacked"
    ;;
  RunsFromTheDeb)
    skip_without dpkg-shlibdeps file
    cpack --config "$build/CPackConfig.cmake" -G DEB -B packed
    depends=$(dpkg-deb --field packed/adfold_*.deb Depends)
    [[ $depends == *omp* && $depends != *mpi* && $depends != *lapack* ]] ||
      fail "the package depends on: $depends"
    dpkg-deb --extract packed/adfold_*.deb unpacked
    run_demo "$work/unpacked/usr"
    [[ -z $(find unpacked -name 'libadfold_*') ]] || fail "a component is in the core's package"
    for component in ${components//;/ } ${fortran_components//;/ }; do
      dpkg-deb --extract packed/adfold-"${component/_/-}"_*.deb unpacked
    done
    [[ -n ${QUICK:-} ]] || serve_find_package "$work/unpacked/usr"
    ;;
  DefinesEachSymbolOnce)
    # A static link would take one of the two, and might not say so.
    twice=$(nm -g --defined-only "$build"/libadfold*.a | grep -oE ' adf?_\w+$' | sort | uniq -d)
    [[ -z $twice ]] || fail "the static libraries define these twice: $twice"
    ;;
  ConfiguresWithOnlyC)
    CXX=/no/such/compiler FC=/no/such/compiler cmake -S "$source" -B . -DBUILD_TESTING=OFF \
      -DCMAKE_DISABLE_FIND_PACKAGE_{GTest,PkgConfig,MPI,LAPACK}=ON
    ;;
  *) fail "no check named $check" ;;
esac
