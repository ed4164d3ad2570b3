#!/bin/sh
# Records `go test` for go.py. Links give this script two names: `go`, first on the PATH, and
# `donegate-go-exec`, through which Go starts each test binary (and so uses no cached result).

eval "$_DONEGATE_EXPORTS"  # what macOS keeps from a script: see recordings.py
session() { mktemp -d "${_DONEGATE_SETTINGS%/*}/$1.XXXXXX"; }

if [ "${0##*/}" = go ]; then
    real=$(IFS=:; for folder in $PATH; do
        [ -f "$folder/go" ] && [ -x "$folder/go" ] && ! [ "$folder/go" -ef "$0" ] && echo "$folder/go" && break
    done)
    [ -n "$real" ] || { echo "go: command not found" >&2; exit 127; }
    if [ "$1" = -C ] && [ "$3" = test ]; then cd "$2" && shift 2 || exit; fi
    if [ "$1" != test ] || [ -n "$_DONEGATE_NESTED" ] || [ -z "$_DONEGATE_SETTINGS" ]; then
        exec "$real" "$@"
    fi
    shift
    here=$(session go-command) || exit
    # The files that reach.py marked, unless coverage is measured, which would count the marks.
    # GOFLAGS, which takes no path with a space, also reaches the programs that tests build.
    if [ -f "${_DONEGATE_SETTINGS%% *}.overlay" ] && flags=$("$real" env GOFLAGS); then
        case " $* $flags" in *" -cover"* | *" --cover"* | *-overlay*) ;; *)
            export GOFLAGS="$flags -overlay=$_DONEGATE_SETTINGS.overlay"
            cat "$_DONEGATE_SETTINGS.marked" >>"$_DONEGATE_SETTINGS.reached" ;;
        esac
    fi
    [ -z "$_DONEGATE_TRIALS" ] || set -- -vet=off "$@"  # the unbroken code has passed it already
    { "$real" test "-exec='${0%/*}/donegate-go-exec'" "$@"; echo $? >"$here/status"; } | tee "$here/output"
    exit "$(cat "$here/status")"
fi

case $1 in *.test) ;; *) exec "$@" ;; esac  # `go run` comes here too
[ -z "$_DONEGATE_NESTED" ] && [ -n "$_DONEGATE_SETTINGS" ] || exec "$@"
binary=$1
shift
here=$(session go-test) || exit
pwd -P >"$here/folder"
export _DONEGATE_REACH=-$$
printf '>%s\n' "$(pwd -P)" >>"$_DONEGATE_SETTINGS.reached-$$"
for word; do
    shift
    case $word:$_DONEGATE_TO_THE_END in
        -test.v=false:* | -test.failfast=true:1) ;;
        *) set -- "$@" "$word" ;;
    esac
done
[ -z "$_DONEGATE_TRIALS" ] || sh "$_DONEGATE_TRIALS" go "$binary" "$@"
[ ! -f "$here/../go-only" ] || set -- "$@" "$(cat "$here/../go-only")"
printf '%s\n' "$@" >"$here/arguments"
# Package testing writes the log file once its tests are over: printed lines alone prove nothing.
_DONEGATE_NESTED=1 "$binary" -test.v=true "-test.testlogfile=$here/log" "$@" >"$here/output" 2>&1
status=$?
echo $status >"$here/status"
cat "$here/output"
exit $status
