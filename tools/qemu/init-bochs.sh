# shellcheck shell=dash
# How `init` reaches the host from Bochs, which shares no folders: files come on a CD, and output
# leaves by serial ports. tools/in-bochs describes the disk that carries the rest.
: "${checkout:?}"

await() {
    until [ -e "$1" ]; do
        sleep 0.05
    done
}

mount_host() {
    await /dev/sr0
    await /dev/sda
    mount -t iso9660 -o ro /dev/sr0 /host
}

complete_root() {
    for folder in bin sbin lib lib64; do
        [ -e /root/$folder ] || ln -s usr/$folder /root/$folder
    done
    mkdir -p /root/tmp "/root$(cat /task/folder)"
}

read_input() {
    until size=$(head -c 16 /dev/sda | tr -d '\0') && [ -n "$size" ]; do
        sleep 0.2
    done
    dd if=/dev/sda bs=64k skip=1 2>/dev/null | head -c "$size"
}

# Setting the port again waits until all has been sent.
write_port() {
    case $1 in
    stdout) port=/dev/ttyS0 ;;
    stderr) port=/dev/ttyS1 ;;
    esac
    { stty raw -echo 115200 <&1 && cat && stty raw <&1; } 1<>"$port"
}

# What the command removed, or replaced by another kind of file, in the folders that it changed.
list_removed() {
    find . -type d | while IFS= read -r folder; do
        find "/host$checkout/$folder" -mindepth 1 -maxdepth 1 2>/dev/null | while IFS= read -r old; do
            new=/root${old#/host}
            if [ -L "$old" ] || [ ! -d "$old" ]; then
                [ -L "$new" ] || { [ -e "$new" ] && [ ! -d "$new" ]; }
            else
                [ ! -L "$new" ] && [ -d "$new" ]
            fi || printf '%s\0' "$folder/${old##*/}"
        done
    done
}

hand_back() {
    mkdir -p "/changes/files$checkout" /changes/back
    cd "/changes/files$checkout" || exit
    list_removed >/changes/back/removed
    find . -type c -exec rm {} + # overlayfs's marks for what was removed
    cd /changes/back || exit
    mv "/changes/files$checkout" changed
    cp /status .
    tar -c removed changed status | dd of=/dev/sda bs=64k seek=16384 conv=fsync 2>/dev/null
}
