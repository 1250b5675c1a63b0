#!/usr/bin/env bash
# symbols.sh LIST LIBRARY: fails unless the library exports just the names in the list.
set -euo pipefail

listed=$(sed -En 's/^[^(]*\((ad_[a-z0-9_]+)\).*/\1/p' "$1" | sort)
exported=$(nm --dynamic --defined-only --format=just-symbols "$2" | sort)
missing=$(comm -23 <(echo "$listed") <(echo "$exported"))
unlisted=$(comm -13 <(echo "$listed") <(echo "$exported"))

[[ -z $missing ]] || printf 'Programs need these, which %s has lost:\n%s\n' "${2##*/}" "$missing"
[[ -z $unlisted ]] || printf 'Hide these, or add them to %s:\n%s\n' "${1##*/}" "$unlisted"
[[ -z $missing$unlisted ]]
