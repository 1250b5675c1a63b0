#!/usr/bin/env bash
# Installs the Python package as a user would, outside the checkout, and runs its tests there.
# usage: python.sh FromAnArchive | FromGit. The first has the oldest NumPy that the package takes.
set -euo pipefail
source=$(cd "$(dirname "$0")/../.." && pwd)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"
unset PYTHONPATH
python3 -m venv venv

case $1 in
  FromAnArchive)
    venv/bin/pip install -q build
    venv/bin/python -m build --sdist --outdir . "$source"
    venv/bin/pip install -q adfold-*.tar.gz 'numpy==1.24.*' scipy pytest
    ;;
  FromGit) venv/bin/pip install -q "git+file://$source" scipy pytest ;;
esac

package=$(venv/bin/python -c 'import adfold; print(adfold.__path__[0])')
[[ $package == "$work"/venv/* && -e $package/py.typed && -e $package/_core.pyi ]]
[[ $(ldd "$package"/_core.*.so) != *libadfold* ]]
ADFOLD_CACHE=$work/cache venv/bin/python -m pytest -q -p no:cacheprovider "$source/tests/python"
