# A box of the local provider in the lab: QEMU runs on the lab's laptop, so all it can reach is the mocks.
# shellcheck shell=bash

# Builds the image, or finds it built. That needs a Debian mirror, so it happens outside the lab.
vm_image() { "$PROJECT/scripts/vm-image" "${LAB_IMAGES:-/var/cache/agentbox-lab}" "$LAB_SUITE"; }

# vm_create [ARG...]: the box is named "vm".
vm_create() {
    agentbox create vm --provider local --image "$(vm_image)" --memory 1024 --cpus 1 --disk 4 \
        --policy "$LAB_SOURCE/policy.conf" "$@"
}

vm_recorded() { jq -r "$1" "$LAB_HOME/.local/state/agentbox/vm/record.json"; }

vm_user() {
    laptop ssh -o BatchMode=yes -o LogLevel=ERROR -o ConnectTimeout=60 -p "$(vm_recorded .route.port)" "$1@127.0.0.1" "${@:2}"
}
vm_agent() { vm_user agent "$@"; }
vm_admin() { vm_user ops "$@"; }
