# An apt repository at http://mirror.example, so that boxes run the real apt and dpkg.
# shellcheck shell=bash disable=SC2154

# It calls itself Debian's security archive, which is what unattended-upgrades looks for.
index_mirror() (
    cd "$run/www/mirror.example" || exit
    apt-ftparchive packages . >Packages
    rm -f Release
    apt-ftparchive release . -o APT::FTPArchive::Release::Origin=Debian \
        -o APT::FTPArchive::Release::Label=Debian-Security \
        -o APT::FTPArchive::Release::Codename="${LAB_SUITE:-bookworm}-security" >../Release
    mv ../Release Release
)

cmd_publish() {
    local file
    mkdir -p "$run/www/mirror.example"
    for file; do
        # apt's cache writes an epoch as %3a, which a URL would have to escape again.
        cp "$file" "$run/www/mirror.example/$(basename "${file//%/_}")"
    done
    index_mirror
}

cmd_repo() {
    local n=$1 layers debs files=()
    shift
    need_box "$n"
    if (($#)); then
        layers=$(<"$run/box$n/layers")
        debs=$(debs_of "${layers##*:}" "$@")
        mapfile -t files < <(find "$debs" -name '*.deb')
    fi
    cmd_publish "${files[@]}"
    echo 'deb [trusted=yes] http://mirror.example/ ./' >"$run/box$n/root/etc/apt/sources.list"
}
