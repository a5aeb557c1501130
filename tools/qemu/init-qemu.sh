# shellcheck shell=dash
# How `init` reaches the host from QEMU: files by 9p, and streams by virtio's ports.
: "${checkout:?}"

share() {
    mount -t 9p -o "trans=virtio,version=9p2000.L,msize=512000,cache=$2" "$1" "$3"
}

mount_host() {
    share host loose /host
}

complete_root() {
    share checkout loose "/root$checkout"
}

# Ports appear some time after their driver has loaded.
port() {
    until name=$(grep -lx "$1" /sys/class/virtio-ports/*/name 2>/dev/null); do
        sleep 0.05
    done
    echo "/dev/$(basename "$(dirname "$name")")"
}

read_input() {
    cat "$(port stdin)"
}

write_port() {
    cat >"$(port "$1")"
}

hand_back() {
    mkdir /job
    share job none /job
    sync
    cp /status /job/status
}
