# The far ends of a day's work: a model's API, and a forge. Load it after helpers.
# shellcheck shell=bash

export API_HOST=api.allowed.example:9443
export FORGE_HOST=forge.blocked.example

api_start() {
    lab dns "${API_HOST%:*}" 198.51.100.40
    lab daemon api python3 "$LAB_SOURCE/api.py" "$LAB_DIR" 198.51.100.40
    eventually test -e "$LAB_DIR/api.log"
}

# api_last FILTER: jq on the last request that reached the API.
api_last() { tail -n 1 "$LAB_DIR/api.log" | jq -r "$1"; }

# Box 19, with a real sshd and the repository org/app.git, which has one commit.
forge_start() {
    box_new 19
    lab dns "$FORGE_HOST" "$(box_address 19)"
    console 19 'useradd -m -p "*" git'
    on_forge 'mkdir .ssh && git init -q --bare -b main org/app.git && git init -q -b main seed && cd seed &&
        echo hello >README && git add . && git -c user.name=Seed -c user.email=seed@forge.example commit -qm first &&
        git push -q ../org/app.git main'
}

on_forge() { console 19 runuser -u git -- env HOME=/home/git sh -c "cd && $1"; }
forge_register() { on_forge "echo '$1' >>.ssh/authorized_keys"; }
forge_subject() { on_forge 'git -C org/app.git log -1 --format=%s main'; }

# repo_added N: the two runs of `repo add`, with the key registered between them.
repo_added() {
    local report
    report=$(agentbox repo add "box$1" "git@$FORGE_HOST:org/app.git" --format json) && return 1
    forge_register "$(jq -er .public_key <<<"$report")"
    agentbox repo add "box$1" "git@$FORGE_HOST:org/app.git"
}

# policy_with 'TEXT': prints the path of a policy that is the lab's with these settings.
policy_with() {
    printf 'extends = "%s";\n%s\n' "$LAB_SOURCE/policy.conf" "$1" >"$LAB_DIR/workday.conf"
    echo "$LAB_DIR/workday.conf"
}
