#!/usr/bin/env bash
# headers.sh INCLUDE CC CXX: each C header compiles alone, as C and as C++, and adfold.h gathers
# those of the core. mpi.h needs an MPI, so layout.c compiles that one.
set -euo pipefail
include=$1 cc=$2 cxx=$3
# Older headers define these. Ours must compile after them.
macros=(-Dmax=fmax '-Dmin(a,b)=((a)<(b)?(a):(b))' -DComplex=0 -Dy1=my_y1)

for header in "$include"/adfold/*.h; do
  [[ $header != */mpi.h ]] || continue
  "$cc" -x c -std=c11 -I"$include" -fsyntax-only -include "$header" /dev/null
  "$cxx" -x c++ -std=c++11 -I"$include" -fsyntax-only -include "$header" /dev/null
  "$cc" -x c -std=c11 -fopenmp -I"$include" -fsyntax-only -include complex.h "${macros[@]}" \
    -include "$header" /dev/null
  name=adfold/${header##*/}
  [[ $name == */adfold.h || $name == */lapack.h ]] ||
    grep -q "<$name>" "$include/adfold/adfold.h" ||
    { echo "adfold.h leaves out $name" && exit 1; }
done
