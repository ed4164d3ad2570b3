#!/bin/sh
# Records `cargo test` for cargo.py. What this script does depends on the name it is called by.

eval "$_DONEGATE_EXPORTS"  # what macOS keeps from a script: see recordings.py
only=${_DONEGATE_SETTINGS%/*}/cargo-only  # the names of the tests to run, if not all
session() { mktemp -d "${_DONEGATE_SETTINGS%/*}/$1.XXXXXX"; }
is_outermost() { [ -z "$_DONEGATE_NESTED" ] && [ -n "$_DONEGATE_SETTINGS" ]; }
record() {
    pwd -P >"$here/folder"
    echo "$CARGO" >"$here/cargo"
    (export _DONEGATE_NESTED=1; "$@") >"$here/output" 2>&1
    status=$?
    echo $status >"$here/status"
    cat "$here/output"
    exit $status
}

case ${0##*/} in
cargo)  # First on the PATH, so that a failing test binary does not hide the later ones.
    real=$(IFS=:; for folder in $PATH; do
        [ -f "$folder/cargo" ] && [ -x "$folder/cargo" ] && ! [ "$folder/cargo" -ef "$0" ] && echo "$folder/cargo" && break
    done)
    [ -n "$real" ] || { echo "cargo: command not found" >&2; exit 127; }
    is_outermost || exec "$real" "$@"
    case " $* " in *" --no-fail-fast "*) exec "$real" "$@" ;; esac
    subcommand=
    for word; do
        shift
        set -- "$@" "$word"
        case $subcommand:$word in
        :test | :t) subcommand=$word; set -- "$@" --no-fail-fast; export _DONEGATE_WHOLE=1 ;;
        :[!+-]*) subcommand=$word ;;
        esac
    done
    exec "$real" "$@"
    ;;

donegate-cargo-runner)  # Cargo starts each binary through this: tests, `cargo run`, doc tests.
    binary=$1
    shift
    if [ -n "$_DONEGATE_EXPORTS" ]; then  # and Cargo's own, which a proc-macro crate's tests need
        libraries=${binary%/*}:${binary%/*}/..:$("${CARGO%cargo}rustc" --print target-libdir)
        export DYLD_FALLBACK_LIBRARY_PATH="$libraries:${DYLD_FALLBACK_LIBRARY_PATH:-$HOME/lib:/usr/local/lib:/usr/lib}"
    fi
    # Through the project's own runner, if it has one.
    pass_on() { eval "exec $_DONEGATE_CARGO_RUNNER \"\$binary\" \"\$@\""; }
    # Only a test binary keeps the hash in its name. Its folder depends on Cargo's version.
    hash=${binary##*-}
    case ${#hash}:$hash in 16:*[!0-9a-f]*) pass_on "$@" ;; 16:*) ;; *) pass_on "$@" ;; esac
    case " $* " in *" --list "* | *" --bench "*) pass_on "$@" ;; esac
    is_outermost && [ -f "$binary.d" ] || pass_on "$@"
    here=$(session cargo-test) || exit
    cp "$binary.d" "$here/sources"
    [ -z "$_DONEGATE_WHOLE" ] || : >"$here/whole"
    # A binary with a main() of its own (harness = false) knows none of libtest's options.
    grep -q RUST_TEST_NOCAPTURE "$binary" || record pass_on "$@"
    [ -z "$_DONEGATE_TRIALS" ] || eval "sh \"\$_DONEGATE_TRIALS\" rust $_DONEGATE_CARGO_RUNNER \"\$binary\""
    if [ -f "$only" ]; then
        case " $* " in *" --exact "*) ;; *) set -- "$@" --exact ;; esac
        while read -r name; do set -- "$@" "$name"; done <"$only"
    fi
    (export _DONEGATE_NESTED=1; pass_on --list "$@") >"$here/list" 2>/dev/null
    # The log file is libtest's own, whatever the tests print.
    record pass_on --logfile "$here/log" "$@"
    ;;

donegate-rustdoc)
    case " $* " in *" --test "*) is_outermost ;; *) false ;; esac || exec "$_DONEGATE_RUSTDOC" "$@"
    [ ! -f "$only" ] || grep -q ' (doc)$' "$only" || exit 0
    case " $* " in *" --format"*) ;; *) set -- "$@" --test-args --format=pretty ;; esac
    here=$(session cargo-doc) || exit
    record "$_DONEGATE_RUSTDOC" "$@"
    ;;

*)  # Around rustc, for the project's own crates. Cargo would trust their modification times; a
    # dependency on a variable that changes with the package makes it compile what is on disk.
    previous= folder= crate= suffix=
    for word; do
        case $previous in --out-dir) folder=$word ;; --crate-name) crate=$word ;; esac
        case $word in extra-filename=*) suffix=${word#*=} ;; esac
        previous=$word
    done
    # It is given its files by relative paths, so in reach.py's mirror it finds them with marks.
    # rustc drops its incremental cache when its folder or its options change. So the mirror goes to
    # the same place each time, and builds with it and without it name their folder alike.
    # If that fails, the real files get their turn: any error is then theirs, and in their words.
    real=$(pwd -P) mirror=$folder/donegate-mirror-$crate$suffix
    [ -z "$CARGO_PKG_NAME" ] || [ -z "$folder" ] || [ -z "$_DONEGATE_MIRRORED" ] ||
        set -- "$@" "--remap-path-prefix=$_DONEGATE_MIRRORED=$_DONEGATE_MIRRORED" \
            "--remap-path-prefix=$mirror=$_DONEGATE_MIRRORED"
    in_mirror() {
        rm -rf "$mirror" && cp -RP "$_DONEGATE_MIRROR" "$mirror" &&
            cd "$mirror${real#"$_DONEGATE_MIRRORED"}" && "$@"
    }
    if [ -z "$_DONEGATE_MIRROR" ] || [ -z "$CARGO_PKG_NAME" ] || [ -z "$folder" ]; then
        "$@" || exit
    elif said=$(in_mirror "$@" 2>&1; status=$?; rm -rf "$mirror"; exit $status); then
        [ -z "$said" ] || printf '%s\n' "$said" >&2
    else
        "$@" || exit
        : >"$_DONEGATE_SETTINGS.unmarked"
        CARGO_PKG_NAME=  # so that it is built again next time
    fi
    [ -f "$folder/$crate$suffix.d" ] || exit 0
    variable=_DONEGATE_BUILD_$(printf %s "$CARGO_PKG_NAME" | tr - _)
    # A crate that may read more than its package's files gets one that differs on each run.
    case $crate in build_script_*) variable= ;; esac
    while read -r line; do
        case $line in
        *../*: | /*:) variable= ;;
        *:) case $PWD/$line in "$CARGO_MANIFEST_DIR"/*) ;; *) variable= ;; esac ;;
        esac
    done <"$folder/$crate$suffix.d"
    value=$(printenv "$variable") || { variable=_DONEGATE_BUILD; value=$_DONEGATE_BUILD; }
    printf '\n# env-dep:%s=%s\n' "$variable" "$value" >>"$folder/$crate$suffix.d"
    ;;
esac
