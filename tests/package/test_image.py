# SPDX-License-Identifier: GPL-2.0-or-later
"""The image under podman, by the manual's own command line."""

import json
import re

import pytest

from support.installed import clean_guest
from support.service import pick, since
from support.waiting import eventually
from vm import paths

pytestmark = pytest.mark.long

MANUAL = (paths.TOP / "docs/kubernetes.md").read_text()
RUN = re.search(r"(?s)mkdir -p /var/lib/ipid\n.*?(?=```)", MANUAL)[0]
SECONDS = 180
READS = "--function __rdmsr_safe_on_cpu"
UNWINDER_RIGHTS = "sys_ptrace,dac_read_search,checkpoint_restore,setuid,setgid,kill"


@pytest.fixture(scope="module")
def guest(image):
    with clean_guest("6.12-containers") as booted:
        booted.put(image, "/root/image.tar")
        booted.run("systemctl stop containerd; podman load -i /root/image.tar", timeout=SECONDS)
        booted.run("systemctl stop dbus.socket dbus.service")
        yield booted


class Container:
    def __init__(self, guest):
        self.guest = guest

    def podman(self, arguments, **settings):
        return self.guest.run(f"podman {arguments} 2>&1", timeout=SECONDS, **settings).stdout

    def is_running(self):
        return bool(self.guest.run("pgrep -x ipid", check=False).stdout)

    def start(self, without="", more=""):
        """Returns the log, once the daemon watches or has ended."""
        assert without in RUN
        line = RUN.replace(without, "").replace("--detach", f"--detach {more}")
        self.guest.run(line, timeout=SECONDS)
        eventually(lambda: "Watching" in self.log() or not self.is_running(), "the start", SECONDS)
        return self.log()

    def log(self):
        return self.podman("logs ipid")

    def ask(self, arguments):
        return json.loads(self.podman(f"exec ipid ipictl {arguments} --json"))

    def remove(self):
        if self.is_running():
            self.podman("kill --signal TERM ipid")
            self.podman("wait ipid")
        self.podman("rm --ignore ipid")


@pytest.fixture
def container(guest, kernel):
    container = Container(guest)
    yield container
    container.remove()
    assert kernel.tracing() == []


@pytest.mark.parametrize(
    ("without", "backend"), [("", "bpf"), ("--cap-add=bpf --cap-add=perfmon", "tracefs")]
)
def test_it_does_the_main_job_and_hands_over(container, guest, kernel, without, backend):
    (cpu,) = kernel.isolated
    kernel.spin(cpu)
    container.start(without)
    assert container.ask("status")["backend"] == backend
    window = since(container.ask("top --limit 1")["until_usec"])
    first = kernel.send("msr", 37, cpu=cpu, name="contained")
    eventually(lambda: "contained" in container.log(), "an alert", 60)
    assert cpu not in kernel.thread_cpus(int(guest.run("pgrep -x ipid").stdout))

    container.podman("stop --time 60 ipid")
    container.podman("rm ipid")
    second = kernel.send("msr", 11, cpu=cpu, name="meanwhile")
    container.start(without)

    answer = container.ask(f"top {window} {READS}")
    assert pick(answer["rows"], "cpu", "hits", "pid") == [(cpu, 11, second), (cpu, 37, first)]
    assert answer["coverage"]["complete"], answer["coverage"]


def test_units_are_right_from_a_cgroup_namespace(container, guest, kernel):
    """On tracefs, the cgroup of a task that is older than the daemon comes from /proc."""
    (cpu,) = kernel.isolated
    script = f"until [ -e /run/go ]; do sleep 1; done; exec ipid-workload msr --cpu {cpu} --count 5"
    guest.run(f"systemd-run --unit older sh -c '{script} --name older'")
    guest.write("/root/tracefs/ipid.conf", "[Daemon]\nSource=tracefs\n")
    mounts = "--volume=/sys/fs/cgroup:/sys/fs/cgroup:ro --volume=/root/tracefs:/etc/ipid"
    container.start("--cgroupns=host", mounts)
    assert container.podman("exec ipid cat /proc/1/cgroup").startswith("0::/../")
    guest.run("touch /run/go; while systemctl is-active older; do sleep 1; done")

    rows = container.ask(f"top --comm older {READS} --by cgroup,unit")["rows"]
    assert pick(rows, "cgroup", "unit", "hits") == [
        ("/system.slice/older.service", "older.service", 5)
    ]


@pytest.mark.parametrize(
    ("without", "words"),
    [
        ("--pid=host", "--pid=host"),
        ("--cgroupns=host", "--cgroupns=host"),
        ("--cap-add=syslog", "CAP_SYSLOG"),
        ("--volume=/sys/kernel/tracing:/sys/kernel/tracing", "tracefs is not mounted"),
        ("--security-opt=apparmor=unconfined", "AppArmor"),
    ],
)
def test_it_refuses_to_start_without(container, without, words):
    assert words in container.start(without)
    assert not container.is_running()


def test_it_refuses_to_start_if_the_interrupt_counts_are_masked(container):
    mount = "--volume=/proc/interrupts:/run/host/interrupts:ro"
    assert "/proc/interrupts is hidden" in container.start(
        mount, "--security-opt=mask=/proc/interrupts"
    )
    assert not container.is_running()


@pytest.mark.parametrize(
    "without",
    [
        "--cap-add=bpf",
        "--cap-add=perfmon",
        "--security-opt=seccomp=unconfined",
        "--volume=/sys/fs/bpf:/sys/fs/bpf",
    ],
)
def test_it_falls_back_to_tracefs_without(container, without):
    container.start(without)
    status = container.ask("status")
    assert (status["backend"], "BPF cannot be used" in status["backend_note"]) == ("tracefs", True)


def test_it_says_what_it_cannot_know(container, guest):
    guest.write("/root/stacks/ipid.conf", "[Daemon]\nUserStacks=yes\n")
    assert "IPID_HOST_NAME" in container.start("--uts=host", "--volume=/root/stacks:/etc/ipid")
    eventually(lambda: "no user stacks" in container.log(), "the unwinder's refusal", 60)

    feature = container.ask("status")["features"]["user_stacks"]
    assert not feature["available"]
    assert "cannot start its parser" in feature["reason"]
    assert "In a container" in str(container.ask("doctor")["coverage"])


def test_user_stacks_work_with_more_capabilities(container, guest, kernel):
    guest.write("/root/stacks/ipid.conf", "[Daemon]\nUserStacks=yes\n")
    container.start(more=f"--volume=/root/stacks:/etc/ipid --cap-add={UNWINDER_RIGHTS}")
    (cpu,) = kernel.isolated
    guest.run(f"ipid-workload msr --cpu {cpu} --count 3 --name unwound --linger 15")

    rows = container.ask(f"top --comm unwound {READS} --by caller")["rows"]
    assert pick(rows, "caller", "hits") == [("step_msr", 3)]
