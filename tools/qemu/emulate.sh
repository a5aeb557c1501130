# shellcheck shell=sh
# The host's half of what tools/in-qemu and tools/in-bochs share; `init` is the other half. The
# caller sets $emulator and $checkout.
: "${emulator:?}" "${checkout:?}"
failure=125

die() {
    echo "in-$emulator: $*" >&2
    exit $failure
}

quote() {
    printf "'"
    printf %s "$1" | LC_ALL=C sed "s/'/'\\\\''/g"
    printf "'"
}

# Without no_timer_check, a busy host delays the first ticks until the kernel panics. The rest saves
# time: random addresses, for one, are slow to emulate.
# shellcheck disable=SC2034 # for the caller
kernel_options='quiet panic=-1 no_timer_check mitigations=off cryptomgr.notests init_on_alloc=0 norandmaps'

# Sets $cache to a folder that holds what `fetch $1` makes, and $job to an empty one.
prepare() {
    cache=${FPUVM_DEBIAN:-$checkout/build/debian}
    if [ ! -e "$cache/$1" ]; then
        if ! mkdir -p "$cache" 2>/dev/null || [ ! -w "$cache" ]; then
            cache=${XDG_CACHE_HOME:-$HOME/.cache}/fpuvm
        fi
        "$checkout/tools/qemu/fetch" "$1" "$cache" </dev/null || exit $failure
    fi
    cache=$(cd "$cache" && pwd -P)

    job=$(mktemp -d) || exit $failure
    machine='' input=''
    trap 'set +e; { kill -KILL "$machine"; kill "$input"; } 2>/dev/null; rm -rf "$job"' EXIT
    trap 'exit 129' HUP
    trap 'exit 130' INT
    trap 'exit 143' TERM
    mkdir "$job/task"
}

# The kernel unpacks archives that follow one another.
archive() (
    cd "$1" && shift
    find "$@" | "$cache/busybox" cpio -o -H newc 2>/dev/null
)

# make_initramfs FOLDER COMMAND [ARG...], where FOLDER holds modules/.
make_initramfs() {
    modules=$1
    shift
    printf %s "$checkout" >"$job/task/checkout"
    cp "$checkout/tools/qemu/init-$emulator.sh" "$job/task/machine.sh"
    {
        export -p
        echo "export FPUVM_EMULATED=1 FPUVM_EMULATOR=$emulator"
        echo 'unset FPUVM_DEFER_KVM # there is KVM here, for tests that waited for it'
        printf 'cd %s && exec' "$(quote "$(pwd -P)")"
        for word; do
            printf ' %s' "$(quote "$word")"
        done
        echo
    } >"$job/task/command"
    {
        archive "$cache" busybox && archive "$modules" modules &&
            archive "$checkout/tools/qemu" init && archive "$job" task
    } >"$job/initramfs"
}

# Runs the caller's boot(), whose machine writes to the pipes $job/stdout and $job/stderr, and its
# feed(), which takes input from descriptor 3 to the machine.
emulate() {
    mkfifo "$job/stdout" "$job/stderr"
    boot >"$job/log" 2>&1 3>"$job/stdout" 4>"$job/stderr" &
    machine=$!

    # A shell gives background commands /dev/null for input, unless it comes from another descriptor.
    { command exec 3<&0; } 2>/dev/null || exec 3</dev/null
    feed >/dev/null 2>&1 &
    input=$!
    { cat "$job/stdout" || { touch "$job/closed" && kill -KILL $machine; }; } &
    output=$!
    cat "$job/stderr" >&2 &
    errors=$!
    wait $machine $output $errors 2>/dev/null || true
    machine=
    [ ! -e "$job/closed" ] || exit 141
}

exit_as_command() {
    [ -s "$job/status" ] ||
        die "the machine stopped before the command ended: $(tail -qn 20 "$job/log" "$job/console" 2>&1)"
    exit "$(cat "$job/status")"
}
