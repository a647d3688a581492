# SPDX-License-Identifier: GPL-2.0-or-later
"""One boot for each machine. A test leaves the guest as it found it, but for recorded hits."""

import sys

import pytest

from support.kernel import Kernel
from support.service import Service
from vm import product, qemu
from vm.guest import GuestError, console_tail
from vm.machines import DEFAULT_MACHINE, MACHINES

SOURCE_DROP_IN = "/etc/ipid/ipid.conf.d/00-source.conf"


def machines_of(test, only):
    marker = test.get_closest_marker("machines")
    if not marker:
        return [only or DEFAULT_MACHINE]
    return marker.args


def pytest_generate_tests(metafunc):
    names = machines_of(metafunc.definition, metafunc.config.getoption("kernel"))
    # pytest keeps a fixture only while its parameter is the very same object.
    machines = [
        pytest.param(sys.intern(name), marks=pytest.mark.long if MACHINES[name].long else ())
        for name in names
    ]
    metafunc.parametrize("guest", machines, indirect=True, scope="session")
    if marker := metafunc.definition.get_closest_marker("sources"):
        metafunc.parametrize("source", marker.args, indirect=True)


@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(config, items):
    """pytest groups by a parameter's position, not its value, which would boot a machine twice."""

    def parameter(item, name):
        return item.callspec.params.get(name, "") if hasattr(item, "callspec") else ""

    def machine(item):
        return parameter(item, "guest")

    if only := config.getoption("kernel"):
        config.hook.pytest_deselected(items=[i for i in items if machine(i) not in ("", only)])
        items[:] = [i for i in items if machine(i) in ("", only)]
    items.sort(
        key=lambda item: (
            machine(item),
            not item.get_closest_marker("first"),
            parameter(item, "source"),
        )
    )


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport(item):
    report = (yield).get_result()
    guest = item.funcargs.get("guest")
    if report.failed and guest:
        report.sections.append(("guest console", console_tail()))
        try:
            journal = guest.run("journalctl -b -q -u ipid -n 20", timeout=10, check=False).stdout
        except GuestError as error:
            journal = str(error)
        report.sections.append(("ipid's journal", journal))


@pytest.fixture(scope="session")
def guest(request):
    """A booted guest with the normal build installed."""
    machine = MACHINES[request.param]
    build = product.build_for(machine.arch)
    with qemu.boot(machine) as booted:
        product.install(booted, build)
        Kernel(booted).let_realtime_tasks_hold_cpus()
        yield booted


@pytest.fixture(autouse=True)
def source(request, guest):
    """Sets Source=. A running service is stopped for a change, and `ipid` starts it again."""
    name = getattr(request, "param", request.config.getoption("source") or "tracefs")
    if (name == "bpf") != (guest.run(f"test -e {SOURCE_DROP_IN}", check=False).status == 0):
        guest.run(f"systemctl stop ipid; rm -f {SOURCE_DROP_IN}")
        product.allow_bpf(guest, name == "bpf")
        if name == "bpf":
            # With auto, --source bpf also runs on the machines that cannot have it.
            guest.write(SOURCE_DROP_IN, "[Daemon]\nSource=auto\n")
    return name


@pytest.fixture
def kernel(guest):
    kernel = Kernel(guest)
    yield kernel
    kernel.stop_spinners()


@pytest.fixture
def cpu(kernel):
    """The isolated CPU to aim at."""
    return kernel.isolated[0]


@pytest.fixture
def ipid(guest, source):
    """The service, running."""
    service = Service(guest)
    service.systemctl("start")
    if source == "bpf":
        # After a fall-back the test would pass, and show nothing about BPF.
        status = service.ask("status")
        assert status["backend"] == "bpf" or status["dialect"] != "csd", status["backend_note"]
    yield service
    service.unconfigure()


@pytest.fixture
def fresh_ipid(ipid):
    """A restart forgets the cooldowns that other tests started."""
    ipid.systemctl("restart")
    return ipid


@pytest.fixture
def stopped_ipid(guest):
    """The service, stopped."""
    service = Service(guest)
    service.systemctl("stop")
    yield service
    service.unconfigure()


@pytest.fixture
def just_booted(stopped_ipid, guest, kernel):
    """Some steps block only on a kernel that has never traced."""
    if guest.run("journalctl -b -q -u ipid -n 1").stdout:
        guest.reboot()
        kernel.let_realtime_tasks_hold_cpus()
    return stopped_ipid


@pytest.fixture
def scratch(guest):
    """An empty folder in the guest that any user may write to."""
    path = guest.run("dir=$(mktemp -d); chmod 777 $dir; echo $dir").stdout.strip()
    yield path
    guest.run(f"rm -rf {path}")
