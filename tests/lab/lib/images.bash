# Box images, layers of further packages, and downloaded packages. This is the only part of the lab that uses this
# machine's network. Each result is named by what went into it, made under a lock, and renamed when it is whole.
# shellcheck shell=bash

images=${LAB_IMAGES:-/var/cache/agentbox-lab}
image_packages=(
    systemd systemd-sysv dbus libpam-systemd openssh-server sudo iproute2 ca-certificates curl git adduser procps
    iputils-ping systemd-resolved libnss-resolve cron python3 bind9-dnsutils netcat-openbsd less kmod udev tzdata
    netbase iptables nftables
)

digest_of() { printf '%s\n' "$@" | LC_ALL=C sort -u | sha256sum | cut -c1-10; }

# cached DIRECTORY MAKER ARG...: prints DIRECTORY, after `MAKER NEW_DIRECTORY ARG...` has filled it if need be.
cached() {
    local directory=$1 maker=$2
    shift 2
    if [[ ! -d $directory ]]; then
        mkdir -p "$images"
        (
            flock 9
            [[ ! -d $directory ]] || exit 0
            rm -rf --one-file-system "$directory.part"
            mkdir -m 755 "$directory.part"
            "$maker" "$directory.part" "$@"
            mv "$directory.part" "$directory"
        ) 9>"$directory.lock" >&2
    fi
    echo "$directory"
}

# It hands a pipe to dash, which knows only descriptors below 10, so it must inherit none.
mmdebstrap() { command mmdebstrap "$@" 3>&- 4>&- 5>&- 6>&- 7>&- 8>&- 9>&-; }

# bootstrap SUITE DIRECTORY OPTION...: mmdebstrap, a second time if the mirror failed it.
bootstrap() {
    local command=(mmdebstrap --quiet --keyring=/usr/share/keyrings/debian-archive-keyring.gpg "${@:3}" "$1" "$2"
        ${LAB_MIRROR:+"$LAB_MIRROR"})
    "${command[@]}" || { rm -rf --one-file-system "$2" && "${command[@]}"; }
}

make_image() {
    echo "lab: building an image of Debian $2"
    bootstrap "$2" "$1" --variant=apt --dpkgopt=force-unsafe-io --include="${image_packages[*]}"
}

image_of() { cached "$images/$1-$(digest_of "${image_packages[@]}")" make_image "$1"; }

# image_apt IMAGE LISTS ARG...: this machine's apt-get, with the image's sources and installed packages.
image_apt() {
    local image=$1 lists=$2
    shift 2
    apt-get -qq -o Dir::Etc="$image/etc/apt" -o Dir::State::status="$image/var/lib/dpkg/status" \
        -o Dir::State::lists="$lists" -o Dir::Cache::pkgcache= -o Dir::Cache::srcpkgcache= \
        -o Dir::State::extended_states=/dev/null -o Debug::NoLocking=1 -o APT::Sandbox::User=root \
        -o APT::Architectures="$(dpkg --print-architecture)" -o Acquire::Languages=none -o Acquire::Retries=3 "$@"
}

make_lists() { image_apt "$2" "$1" --error-on=any update; }

make_debs() {
    local debs=$1 image=$2 lists
    shift 2
    # A mirror drops superseded packages, so yesterday's lists may name files that are gone.
    lists=$(cached "$image.lists-$(date +%F)" make_lists "$image")
    image_apt "$image" "$lists" -o Dir::Cache::archives="$debs" install -y --download-only --no-install-recommends "$@"
    rm -rf "$debs/partial" "$debs/lock"
}

# debs_of IMAGE PKG...: a directory of the packages and of all that the image lacks for them.
debs_of() { cached "$1.debs-$(digest_of "${@:2}")" make_debs "$@"; }

make_layer() {
    local layer=$1 image=$2 debs
    shift 2
    echo "lab: building a layer with $*"
    debs=$(debs_of "$image" "$@")
    mkdir "$layer"/{files,work,root}
    # shellcheck disable=SC2016
    unshare --mount --net --pid --uts --ipc --fork sh -ec '
        mount -t overlay overlay -o "lowerdir=$2,upperdir=$1/files,workdir=$1/work,volatile" "$1/root"
        cd "$1/root"
        mount -t proc -o ro proc proc
        mount --bind -o ro "$3" mnt
        printf "#!/bin/sh\nexit 101\n" >usr/sbin/policy-rc.d
        chmod +x usr/sbin/policy-rc.d
        env -i PATH=/usr/sbin:/usr/bin DEBIAN_FRONTEND=noninteractive chroot . sh -c \
            "apt-get install -y --no-install-recommends \$(find /mnt -name \*.deb)"
        rm usr/sbin/policy-rc.d' sh "$layer" "$image" "$debs" >"$layer/log" 2>&1 ||
        die "could not install $*: $(tail "$layer/log")"
}

# Prints overlayfs's lowerdir for a suite with further packages.
cmd_image() {
    local image layer
    image=$(image_of "${1:-${LAB_SUITE:-bookworm}}")
    if (($# > 1)); then
        layer=$(cached "$image.layer-$(digest_of "${@:2}")" make_layer "$image" "${@:2}")
        printf '%s/files:' "$layer"
    fi
    echo "$image"
}
