#!/usr/bin/env bats
# The RHEL row of the distribution table, as far as a stand-in can show it.
# lab: once
# needs: rpm createrepo-c
load helpers
load rpm

setup_file() {
    lab_start
    rpm_box 10
}

teardown_file() { lab_stop; }

@test "apply upgrades and installs with dnf, under RHEL's names, and sets up security updates" {
    tree=$LAB_DIR/automatic
    mkdir -p "$tree"/{etc/dnf,usr/lib/systemd/system}
    printf '[commands]\nupgrade_type = default\nrandom_sleep = 0\n' >"$tree/etc/dnf/automatic.conf"
    printf '[Timer]\nOnActiveSec=1d\n[Install]\nWantedBy=timers.target\n' >"$tree/usr/lib/systemd/system/dnf-automatic-install.timer"
    printf '[Service]\nExecStart=/bin/true\n' >"$tree/usr/lib/systemd/system/dnf-automatic-install.service"
    rpm_package 10 dnf-automatic 1 "$tree"
    rpm_package 10 xz 1
    rpm_package 10 old 1
    console 10 rpm -i /srv/rpms/old-1-1.noarch.rpm
    rpm_package 10 old 2
    printf 'extends = "%s";\nsystem = { upgrade = true; auto_upgrades = true; packages = [ "xz-utils", "ripgrep" ]; };\n' \
        "$LAB_SOURCE/policy.conf" >"$LAB_DIR/rpm.conf"

    run -0 box_apply 10 "$LAB_DIR/rpm.conf"
    run -0 console 10 'cat /usr/share/{old,xz}/version; grep upgrade_type /etc/dnf/automatic.conf
        systemctl is-active dnf-automatic-install.timer; grep -c agentbox /etc/pam.d/sshd'
    [ "$output" = $'2\n1\nupgrade_type = security\nactive\n2' ]
    run -0 as_agent 10 curl -sS https://allowed.example/
    run -0 agentbox apply box10
    [[ $output == *'nothing to change'* ]]
    run -0 agentbox diff box10
}
