#!/usr/bin/env bats
# Servers with other programs in the usual ones' places.
# lab: once
load helpers

setup_file() {
    lab_start
    box_new 10 --suite trixie fish tcsh sudo-rs firewalld
}

teardown_file() { lab_stop; }

@test "fish and tcsh as the login shell give the same result as bash" {
    expected=$(box_apply 10 --dry-run --quiet)
    for shell in /usr/bin/fish /usr/bin/tcsh; do
        console 10 usermod -s $shell root
        [ "$(box_apply 10 --dry-run --quiet)" = "$expected" ]
    done
}

@test "sudo-rs and firewalld: apply works, and firewalld's rules survive and are reported" {
    # shellcheck disable=SC2016
    console 10 'for p in sudo visudo; do ln -sf $p-rs /usr/bin/$p; rm -f /usr/sbin/$p; done'
    eventually console 10 firewall-cmd --state
    before=$(console 10 nft -s list table inet firewalld)
    run -0 box_apply 10
    [[ $output == *firewalld* ]]
    [ "$(console 10 nft -s list table inet firewalld)" = "$before" ]
    run -0 as_admin 10 'sudo --version 2>&1 && sudo id -u'
    [[ $output == sudo-rs*0 ]]
    console 10 firewall-cmd --reload
    run -0 as_agent 10 curl -sS https://allowed.example/
    run -6 as_agent 10 curl -sS https://blocked.example/
    run -0 agentbox verify box10
    console 10 'echo "agent ALL=(ALL) /bin/ls" >/etc/sudoers.d/agent'
    run -1 agentbox verify box10 --format json
    assert_check priv.sudo fail
}
