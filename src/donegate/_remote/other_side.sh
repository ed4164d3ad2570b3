# The functions that run on the other side. They are sent with each request, and need only a POSIX
# shell with coreutils or BusyBox. The request sets $mark, a random word that frames the reply, and
# $tmp, the name of its temporary folder. Whatever goes to standard error fails the request.

nl='
'
if command -v gzip >/dev/null; then pack='gzip -1'; else pack=cat; fi
# Either gives a command a process group of its own.
if command -v setsid >/dev/null; then apart=setsid; else apart='timeout 0'; fi

# One named part of the reply: what a command prints.
part() {
    printf '\n%s %s %s\n' "$mark" "$1" "${pack% *}"
    shift
    "$@" | $pack | base64
}

fail() { printf '%s\n' "$*" >&2; exit; }

enter() { [ -r "$1" ] && cd "$1" 2>/dev/null || fail "missing-$mark"; }

needs_room() {
    for place; do
        set -- $(stat -f -c '%a %S %b' "$place" 2>/dev/null) 0 0 0
        [ "$3" = 0 ] || [ $(($1 * $2)) -ge 65536 ] || [ ! -w "$place" ] || fail "full-$mark $place"
    done
}

# A step of the gate's own has failed. The shell's message may not say that the disk is full.
broken() { needs_room "${tmp%/*}" "$PWD"; fail "cannot $*"; }

# Make $tmp. A watcher removes it if this shell is killed, or if nobody reads the reply any more.
temporary() {
    mkdir -m 700 "$tmp" && : >"$tmp/wanted" || broken "make a folder in ${tmp%/*}"
    remove='rm -rf "$tmp" || { chmod -R u+rwx "$tmp"; rm -rf "$tmp"; }'
    $apart sh -c 'trap "" HUP PIPE; tmp=$1
        while sleep 0.2 && kill -0 $2 && echo; do :; done
        rm -f "$tmp/wanted"; sleep 1; '"$remove" sh "$tmp" $$ 2>/dev/null &
    watcher=$!
    trap '{ eval "$remove"; kill -9 $watcher -$watcher; wait $watcher; } 2>/dev/null' EXIT
    trap exit HUP INT PIPE TERM
}

# A listing has a line for each path. It starts with the time of the last change, so the latest sort
# last. "=" describes the path, and ">" the file behind a link. A line with a newline in it is base64.
describe() {
    kind=$1
    shift
    [ $kind = = ] && follow= || follow=-L
    [ $# = 0 ] || TZ=UTC0 stat $follow -c "%z $kind %f %s %i %y %n" "$@" 2>/dev/null ||
        [ $? = 1 ] || fail "cannot run stat"
}

flush() {
    set -f
    IFS=$nl
    describe = $batch
    describe '>' $links
    unset IFS
    set +f
    batch= links= count=0
}

note() {
    case $1 in
    *"$nl"*) for kind in = '>'; do
        [ $kind = = ] || { [ -L "$1" ] && [ -f "$1" ]; } || continue
        describe $kind "$1" | base64 | tr -d '\n' && echo
    done ;;
    *) batch=$batch$nl$1 count=$((count + 1))
        if [ -L "$1" ] && [ -f "$1" ]; then links=$links$nl$1; fi
        [ $count -lt 500 ] || flush ;;
    esac
}

# $hidden and $skipped hold names and paths, each between two "//". Of a skipped folder, only the
# $markers are listed, which tell whether a tool made it.
walk() {
    for path; do
        case $path in *\*) [ -e "$path" ] || [ -L "$path" ] || continue ;; esac
        case $hidden in *"//${path##*/}//"*) continue ;; esac
        note "$path"
        [ -d "$path" ] && [ ! -L "$path" ] || continue
        case $skipped in
        *"//$path//"* | *"//${path##*/}//"*)
            for marker in $markers; do note "$path/$marker"; done ;;
        *) walk "$path"/* "$path"/.[!.]* "$path"/..?* ;;
        esac
    done
}

listing() { (walk "$@"; flush) | LC_ALL=C sort -u; }

# The request defines followed(), which walks the paths that are wanted from skipped folders.
tree() { (walk ./* ./.[!.]* ./..?*; skipped=; followed; flush) | LC_ALL=C sort -u; }

# The names of the files under 1 MiB near the top of these folders. Any may be a new secret file.
small_files() {
    for path; do for depth in 1 3; do
        find "$path" -maxdepth $depth '(' -name node_modules -o -name __pycache__ ')' -prune -o \
            -type f -size -2049 -print | head -n 1000
    done; done 2>/dev/null
}

# The digest of the tree's listing and, unless that is $1, its last $2 lines.
changes() {
    lines=$(tree)
    digest=$(printf %s "$lines" | sha256sum)
    echo "${digest%% *}"
    [ "${digest%% *}" = "$1" ] || printf '%s\n' "$lines" | tail -n "$2"
}

# Each line of a listing, and the content of its file if there is one.
deliver() {
    while IFS= read -r line; do
        case $line in *' '*) path=$line ;; *) path=$(echo "$line" | base64 -d) ;; esac
        path=./${path#* ./}
        printf '%s' "$mark$line$mark"
        if [ -L "$path" ]; then readlink -n "$path"; elif [ -f "$path" ]; then cat "$path"; fi 2>/dev/null
    done
}

# The lines of the listing $tmp/$1 that $tmp/$2 lacks.
only() { LC_ALL=C sort "$tmp/$1" "$tmp/$2" "$tmp/$2" | LC_ALL=C uniq -u; }

# What a command did to a copy, with the content of the written files that are in the listing $1.
outcome() {
    tree >"$tmp/after" && (skipped=; followed; flush) | LC_ALL=C sort -u >"$tmp/followed" || broken list
    part gone only before after
    part written only after before
    only "$1" before | part contents deliver
}

folder() { (cd "$1" && hidden= skipped= && listing ./* ./.[!.]* ./..?* | deliver); }

# What git knows of the checkout that this folder is in.
checkout() {
    top=$(pwd -P)
    until [ -e "$top/.git" ]; do [ -n "$top" ] && top=${top%/*} || return 0; done
    ask() { git -c core.fsmonitor= "$@" 2>/dev/null; }
    show() { [ ! -f "$1" ] || cat "$1" 2>/dev/null; }
    here=$(pwd -P)
    part inside printf %s "${here#"$top"}"
    part tracked ask ls-files -zci --exclude-standard --exclude=node_modules/
    part worktrees ask worktree list --porcelain
    part ignore-case ask config --bool core.ignorecase
    (cd "$top/"
        part rules show "$(ask config --path core.excludesfile || echo "${XDG_CONFIG_HOME:-$HOME/.config}/git/ignore")"
        part rules show "$(ask rev-parse --git-common-dir || echo .git)/info/exclude")
    while :; do
        [ -L "$here/.gitignore" ] && part above : || part above show "$here/.gitignore"
        [ "$here" != "$top" ] && here=${here%/*} || break
    done
}

# What tells whether a program or a package was installed, replaced or removed.
installed() {
    for place; do
        if [ -d "$place" ]; then set -- "$place"/*; else set -- "$place"; fi
        for path; do case $path in */__pycache__) ;; *) note "$path" ;; esac; done
    done
    flush
}

# Make way for a file: a link or a file where it needs a folder goes too, so that none is followed.
clear() {
    rest=${1#./} way=.
    while case $rest in */*) ;; *) false ;; esac; do
        way=$way/${rest%%/*} rest=${rest#*/}
        if [ -L "$way" ] || [ ! -d "$way" ]; then rm -f "$way" && mkdir "$way" || return; fi
    done
    rm -rf "$1"
}

# Files that are still in a folder which must go lie in a skipped one, so no backup has them.
spare() {
    [ -L "$1" ] || [ ! -d "$1" ] || [ -z "$(find "$1" ! -type d)" ] || mv "$1" "$1.replaced-$$"
}

# A file that is put back belongs to the workspace's owner, whoever the gate logs in as.
adopt() { chown -h "$(stat -c %u:%g .)" "$1" 2>/dev/null || :; }

unstage() { rm -rf .donegate/ready; rmdir .donegate 2>/dev/null; }

# Point the scripts and editable installs of a copied environment, $3, from the folder $1 to $2.
repoint() {
    packages=$(echo "$3"/lib/*/site-packages)
    for file in "$3"/bin/* "$packages"/*.pth "$packages"/*.egg-link "$packages"/_*editable*.py; do
        [ -f "$file" ] && [ ! -L "$file" ] || continue
        case $file in "$3"/bin/activate) ;; "$3"/bin/*) [ "$(head -c 2 "$file" | tr -d '\0')" = '#!' ] || continue ;; esac
        rest=$(cat "$file") new=
        while case $rest in *"$1"*) ;; *) false ;; esac; do
            new=$new${rest%%"$1"*} rest=${rest#*"$1"}
            case $new in *[[:alnum:]_.]) new=$new$1 ;; *)
                case $rest in [[:alnum:]_.-]*) new=$new$1 ;; *) new=$new$2 ;; esac ;;
            esac
        done
        [ -z "$new" ] || { chmod u+w "$file" && printf '%s\n' "$new$rest" >"$file"; }
    done
}

# Run `env "$@"` for at most $1 seconds and $2 bytes of output. Then its whole group is ended.
run() {
    $apart sh -c 'tmp=$1 seconds=$2 most=$3
        shift 3
        : >"$tmp/output"
        { sleep $seconds; : >"$tmp/late"; kill -9 0; } &
        { while [ -e "$tmp/wanted" ] && [ $(stat -c %s "$tmp/output") -le $most ]; do sleep 0.2; done; kill -9 0; } &
        trap : HUP INT TERM
        ([ ! -e "$tmp/input" ] || exec <"$tmp/input"; exec env "$@" >"$tmp/output" 2>&1)
        echo $? >"$tmp/status"
        kill -9 0' sh "$tmp" "$@"
    status=$(cat "$tmp/status")
} </dev/null >/dev/null 2>&1
