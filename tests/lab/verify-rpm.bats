#!/usr/bin/env bats
# Privileged programs on a box whose packages are rpm's.
# lab: once
# needs: rpm createrepo-c

load helpers
load breaks
load rpm

setup_file() { lab_start && rpm_box 10 && box_apply 10 policy-ports.conf; }
teardown_file() { lab_stop; }

@test "rpm vouches for a file's contents, mode and capabilities" {
    install -D /bin/true "$BATS_TEST_TMPDIR/tree/usr/bin/plain"
    install -m 4755 /bin/true "$BATS_TEST_TMPDIR/tree/usr/bin/helper"
    rpm_package 10 tools 1 "$BATS_TEST_TMPDIR/tree"
    console 10 rpm -i /srv/rpms/tools-1-1.noarch.rpm
    expect_healthy 10

    console 10 "echo >>/usr/bin/helper && chmod u+s /usr/bin/plain && install -m 2755 /bin/true /opt/stray
        python3 -c \"import os, struct
os.setxattr('/usr/bin/chfn', 'security.capability', struct.pack('<5I', 0x2000001, 1 << 7, 0, 0, 0))\""
    expect_caught 10 priv.setuid priv.capabilities
    expect_evidence priv.setuid '/usr/bin/helper (no package'
    expect_evidence priv.setuid '/usr/bin/plain (made so'
    expect_evidence priv.setuid '/opt/stray (no package'
    expect_evidence priv.capabilities '/usr/bin/chfn (made so'
}
