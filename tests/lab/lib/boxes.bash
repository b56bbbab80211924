# Boxes: an overlay on a shared image, booted by systemd-nspawn in a namespace on the lab's bridge.
# shellcheck shell=bash disable=SC2154

need_box() { [[ -d $run/box${1:-}/root ]] || die "there is no box ${1:-}"; }

box_init() { [[ -e $run/box$1.pid ]] && pgrep -P "$(<"$run/box$1.pid")" -x systemd; }

# What a provider's image looks like at first login: root by key, passwords still switched on.
personalise() {
    local n=$1 root=$run/box$1/root resolver=198.51.100.53
    [[ $(<"$run/box$n/families") != 6 ]] || resolver=2001:db8:100::53
    install -d -m 700 "$root/root/.ssh"
    install -m 600 "$run/home/.ssh/id_ed25519.pub" "$root/root/.ssh/authorized_keys"
    echo 'PasswordAuthentication yes' >"$root/etc/ssh/sshd_config.d/50-cloud-init.conf"
    rm -f "$root"/etc/ssh/ssh_host_* "$root/etc/machine-id" "$root"/etc/{apt/apt.conf.d,dpkg/dpkg.cfg.d}/99mmdebstrap
    ssh-keygen -q -t ed25519 -N '' -f "$root/etc/ssh/ssh_host_ed25519_key"
    tr -d - </proc/sys/kernel/random/uuid >"$root/etc/machine-id"
    echo "box$n" >"$root/etc/hostname"
    printf '127.0.0.1 localhost box%s %s\n::1 localhost\n' "$n" "$lab-box$n" >"$root/etc/hosts"
    echo "DNS=$resolver" >>"$root/etc/systemd/resolved.conf"
    ln -sf ../run/systemd/resolve/stub-resolv.conf "$root/etc/resolv.conf"
    : >"$root/etc/apt/sources.list"
    cp "$run/tls.crt" "$root/usr/local/share/ca-certificates/lab.crt"
    cat "$run/tls.crt" >>"$root/etc/ssl/certs/ca-certificates.crt"
}

# A throwaway disk need not reach the real one, unless its speed is what is measured (LAB_SYNC).
mount_disk() {
    local dir=$run/box$1 options=,volatile
    [[ ! ${LAB_SYNC:-} ]] || options=
    mkdir -p "$dir"/{upper,work,root}
    chmod 700 "$dir" # tests plant setuid programs in there
    mount -t overlay overlay -o "lowerdir=$(<"$dir/layers"),upperdir=$dir/upper,workdir=$dir/work$options" "$dir/root"
}

cmd_box() {
    local n=${1:-} suite=${LAB_SUITE:-bookworm} families=46 boot=true from='' packages=() layers
    [[ $n =~ ^[1-9][0-9]$ ]] || die "a box's number is 10 to 99"
    [[ ! -e $run/box$n ]] || die "box $n exists already"
    while shift && (($#)); do
        case $1 in
        --suite) suite=$2 && shift ;;
        --from) from=$2 && shift ;;
        bookworm | trixie) suite=$1 ;;
        --ipv4-only) families=4 ;;
        --ipv6-only) families=6 ;;
        --no-boot) boot=false ;;
        -*) die "box has no option $1" ;;
        *) packages+=("$1") ;;
        esac
    done
    if [[ $from ]]; then
        cp -a "$from" "$run/box$n"
        mount_disk "$n"
    else
        layers=$(cmd_image "$suite" "${packages[@]}")
        mkdir "$run/box$n"
        echo "$layers" >"$run/box$n/layers"
        echo "$families" >"$run/box$n/families"
        mount_disk "$n"
        personalise "$n"
    fi
    if $boot; then cmd_boot "$n"; fi
}

cmd_save() {
    need_box "$1"
    mkdir -m 700 "$2"
    cp -a "$run/box$1"/{upper,layers,families} "$2"
}

booted() { [[ $(cmd_root "$1" systemctl is-system-running --wait 2>/dev/null) =~ ^(running|degraded)$ ]]; }

# Every boot gets a new network namespace, as a real one forgets rules, routes and tracked connections.
cmd_boot() {
    local n=$1
    need_box "$n"
    ! box_init "$n" >/dev/null || die "box $n is running"
    unplug "box$n" "$n"
    plug "box$n" "$n" "$(<"$run/box$n/families")"
    # The unified hierarchy is forced because Debian 13's systemd refuses cgroup v1.
    # shellcheck disable=SC2016
    SYSTEMD_NSPAWN_UNIFIED_HIERARCHY=1 detach "box$n" nsenter --net="/run/netns/$lab-box$n" unshare --mount sh -ec '
        if [ -d /sys/fs/cgroup/unified ]; then mount --bind /sys/fs/cgroup/unified /sys/fs/cgroup; fi
        mkdir -p "/sys/fs/cgroup/$1"
        echo $$ >"/sys/fs/cgroup/$1/cgroup.procs"
        exec systemd-nspawn -q --boot --register=no --keep-unit --resolv-conf=off --console=passive \
            --link-journal=no --capability=CAP_NET_ADMIN --network-namespace-path="/run/netns/$1" -M "$1" -D "$2"' \
        sh "$lab-box$n" "$run/box$n/root"
    await 120 booted "$n" || die "box $n did not boot: $(<"$run/box$n.out")"
}

power_off() {
    unplug "box$1" "$1"
    rm -rf "$run/box$1.pid" "/run/systemd/nspawn/propagate/$lab-box$1"
    find /sys/fs/cgroup/{,*/}"$lab-box$1" -depth -type d -delete 2>/dev/null || true
}

cmd_halt() {
    local pid
    need_box "$1"
    if box_init "$1" >/dev/null; then
        pid=$(<"$run/box$1.pid")
        kill "$pid"
        await 60 gone "$pid" || echo "lab: box $1 did not shut down; its power is cut" >&2
    fi
    power_off "$1"
}

cmd_reboot() {
    cmd_halt "$1"
    cmd_boot "$1"
}

cmd_drop() {
    local n=$1
    power_off "$n"
    umount -l "$run/box$n/root" 2>/dev/null || true
    rm -rf --one-file-system "$run/box$n"
}

cmd_address() {
    need_box "$1"
    if [[ $(<"$run/box$1/families") == 6 ]]; then echo "2001:db8:2::$1"; else echo "192.0.2.$1"; fi
}

cmd_root() {
    local pid
    pid=$(box_init "$1") || die "box $1 is not running"
    shift
    nsenter -t "$pid" -m -u -i -n -p -C /usr/bin/env -i HOME=/root \
        PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin "$@"
}
