#!/bin/sh
# Runs a test binary of Go or Rust once for each fault, which is far quicker than to build it again.
# Arguments: go or rust, then the binary's command. reach.py has the format.

set -f
language=$1
shift
passes() {
    case $language in
    go) set -- "$@" -test.timeout=10s "-test.run=^($(echo $names | tr ' ' '|'))\$" ;;
    rust) set -- "$@" --exact $names ;;
    esac
    _DONEGATE_NESTED=1 _DONEGATE_FAULT=$fault "$@" </dev/null >/dev/null 2>&1
}
while read -r faults names; do
    for fault in $(echo "$faults" | tr , ' '); do
        passes "$@" && continue
        noticed=$fault fault=
        passes "$@" && echo "$noticed" >>"$_DONEGATE_SETTINGS.reached"
        break
    done
done <"$_DONEGATE_SETTINGS.trials"
