# SPDX-License-Identifier: GPL-2.0-or-later
"""What `ipictl doctor --emit` prints mends planted faults, at once and over a reboot."""

import json
import shlex

import pytest

from support.kernel import Kernel

pytestmark = [pytest.mark.long, pytest.mark.machines("6.12-tuned")]

# The kernel refuses to steer packets to CPUs 2-3, which it has isolated.
DOCTOR = "ipictl doctor --cpu 1-3"
# If a shell read one of these as code, it would make the file /Z.
DEVICES = ("$(>Z)", "`>Z`;'\"\\", "${HOME}=*#[", ".a\x1b[2J\u00e9")
SERVICE = r"-x\x24\x28\x3eZ\x29\x20a.service"
PLANTED = {"workqueues", "irqs", "rps", "watchdog", "numa-balancing", "thp", "ksm", "rcu-expedited"}
# What each planted file holds once it is mended. doctor cannot vouch for one that it overlooks.
FILES = {
    **{shlex.quote(f"/sys/class/net/{name}/queues/rx-0/rps_cpus"): "1" for name in DEVICES},
    "/sys/devices/virtual/workqueue/cpumask": "1",
    "/proc/irq/default_smp_affinity": "1",
    "/proc/irq/*/rtc0/../smp_affinity_list": "0",
    "/proc/sys/kernel/watchdog_cpumask": "0",
    "/proc/sys/kernel/numa_balancing": "0",
    "/proc/sys/net/core/rps_default_mask": "1",
    "/sys/kernel/mm/transparent_hugepage/enabled": "always [madvise] never",
    "/sys/kernel/mm/ksm/run": "0",
    "/sys/kernel/rcu_normal": "1",
}
PLANT = f"""
modprobe dummy numdummies=0
for name in {shlex.join(DEVICES)}; do
    ip link add name "$name" type dummy
    echo 2 >"/sys/class/net/$name/queues/rx-0/rps_cpus"
done
ip link add name bystander type dummy
echo f >/sys/devices/virtual/workqueue/cpumask
echo f >/proc/irq/default_smp_affinity
echo 2 >/proc/irq/*/rtc0/../smp_affinity_list
sysctl -q kernel.watchdog_cpumask=0-3 kernel.numa_balancing=1 net.core.rps_default_mask=2
echo always >/sys/kernel/mm/transparent_hugepage/enabled
echo 1 >/sys/kernel/mm/ksm/run
"""
PLANT_UNIT = """[Unit]
DefaultDependencies=no
After=systemd-sysctl.service
Before=sysinit.target
[Service]
Type=oneshot
ExecStart=/bin/bash -e /etc/plant
[Install]
WantedBy=sysinit.target
"""
# It is on CPU 3 and allowed everywhere, as a task is that strayed there.
STRAY_UNIT = """[Service]
Type=forking
ExecStart=/bin/sh -c 'taskset -pc 0-3 $$(ipid-workload spin --cpu 3 --victim stray)'
KillSignal=SIGKILL
[Install]
WantedBy=multi-user.target
"""


def rows(guest, doctor=DOCTOR):
    return {row["check"]: row for row in json.loads(guest.run(f"{doctor} --json").stdout)["rows"]}


def problems(guest):
    return {name for name, row in rows(guest).items() if row["ok"] is not True}


def stray_cpus(guest):
    return guest.run("taskset -pc $(pgrep -x stray)").stdout.split()[-1]


def planted_values(guest):
    return guest.run(f"cat {' '.join(FILES)}").stdout.splitlines()


def assert_mended(guest):
    assert problems(guest) & PLANTED == set(), rows(guest)
    assert planted_values(guest) == list(FILES.values())
    assert guest.run("cat /sys/class/net/bystander/queues/rx-0/rps_cpus").stdout == "0\n"
    assert guest.run("find / -xdev -name Z").stdout == ""


def emit(guest, options):
    result = guest.run(f"{DOCTOR} --emit {options}")
    assert all(line.replace("\t", "").isprintable() for line in result.stdout.splitlines())
    print(result.stdout, result.stderr)
    return result


@pytest.fixture
def planted(guest):
    """Each boot plants the faults again."""
    guest.write("/etc/plant", PLANT)
    guest.write("/etc/systemd/system/plant.service", PLANT_UNIT)
    guest.write(f"/etc/systemd/system/{SERVICE}", STRAY_UNIT)
    guest.run(f"systemctl disable tuned; systemctl enable -- plant {shlex.quote(SERVICE)}")
    guest.reboot()
    guest.run("systemctl is-system-running --wait", timeout=120)
    assert problems(guest) >= {*PLANTED, "tasks", "fair-server"}
    yield
    guest.run(f"systemctl disable -- plant {shlex.quote(SERVICE)}")


def reboot(guest, **options):
    guest.reboot(**options)
    guest.run("systemctl is-system-running --wait", timeout=120)


@pytest.mark.usefixtures("planted")
def test_the_script_mends_and_takes_a_risk_only_if_asked(guest):
    before = planted_values(guest)
    script = emit(guest, "sh")
    assert planted_values(guest) == before
    assert "Left out fair-server: the fix is risky" in script.stderr
    guest.write("/run/fix", script.stdout)
    guest.run("cd /; dash /run/fix")
    assert_mended(guest)
    assert {name for name, row in rows(guest).items() if row["risky"]} == {"fair-server", "tasks"}

    guest.write("/run/fix", emit(guest, "sh --risky").stdout)
    guest.run("cd /; dash /run/fix")
    assert_mended(guest)
    assert "fair-server" not in problems(guest)
    assert stray_cpus(guest) == "0"


@pytest.mark.usefixtures("planted")
def test_the_unit_mends_over_a_reboot(guest):
    unit = "/etc/systemd/system/ipid-fixes.service"
    guest.write(unit, emit(guest, "systemd --risky").stdout)
    assert guest.run(f"systemd-analyze verify --man=no {unit} 2>&1").stdout == ""
    guest.run("systemctl enable ipid-fixes")
    try:
        reboot(guest)
        assert_mended(guest)
        assert "fair-server" not in problems(guest)
        assert stray_cpus(guest) == "0"
    finally:
        guest.run("systemctl disable ipid-fixes")


@pytest.mark.usefixtures("planted")
def test_the_profile_mends_over_a_reboot(guest):
    guest.write("/etc/tuned/ipid/tuned.conf", emit(guest, "tuned --risky").stdout)
    line = emit(guest, "cmdline --risky").stdout.strip()
    guest.run("systemctl enable --now tuned; tuned-adm profile ipid", timeout=180)
    try:
        reboot(guest)
        guest.run(
            "until grep -c \"static tuning from profile 'ipid' applied\" /var/log/tuned/tuned.log "
            "| grep -qvx '[01]'; do sleep 1; done",
            timeout=120,
        )
        assert_mended(guest)
        assert "fair-server" not in problems(guest)
        assert stray_cpus(guest) == "0-3"
        assert line in guest.run("cat /etc/tuned/bootcmdline").stdout
    finally:
        guest.run("systemctl disable tuned")


def test_the_boot_line_mends_and_then_stays_as_it_is(guest):
    doctor = "ipictl doctor"
    checks = ("isolation", "rcu-callbacks", "rcu-expedited", "pressure", "watchdog")
    reboot(guest)
    assert [rows(guest, doctor)[check]["ok"] for check in checks] == [False] * len(checks)
    line = guest.run(f"{doctor} --emit cmdline").stdout
    print(line)
    assert len(line.splitlines()) == 1
    try:
        reboot(guest, parameters=line.split())
        assert [rows(guest, doctor)[check]["ok"] for check in checks] == [True] * len(checks)
        assert guest.run(f"{doctor} --emit cmdline").stdout == line
    finally:
        reboot(guest)


def test_a_kernel_that_is_locked_down_is_said_to_be(guest):
    guest.run("echo integrity >/sys/kernel/security/lockdown")
    try:
        row = rows(guest)["fair-server"]
    finally:
        reboot(guest)
        Kernel(guest).tune()
    assert row["ok"] is None
    assert "Secure Boot" in row["detail"]
