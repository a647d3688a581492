# SPDX-License-Identifier: GPL-2.0-or-later
"""One boot for each machine and source. A test leaves it as found, but for recorded hits."""

import sys
from pathlib import Path

import pytest

from support.kernel import Kernel
from support.service import Service
from vm import product, qemu
from vm.guest import GuestError, console_tail
from vm.machines import DEFAULT_MACHINE, MACHINES

SOURCES = ("bpf", "tracefs")
SOURCE_DROP_IN = "/etc/ipid/ipid.conf.d/00-source.conf"


def named_by(test, marker):
    found = test.get_closest_marker(marker)
    return found.args if found else ()


def pytest_generate_tests(metafunc):
    test, option = metafunc.definition, metafunc.config.getoption
    machines = named_by(test, "machines") or (option("kernel") or DEFAULT_MACHINE,)
    # pytest keeps a fixture only while its parameter is the very same object.
    metafunc.parametrize("guest", map(sys.intern, machines), indirect=True, scope="session")
    metafunc.parametrize("source", SOURCES, indirect=True, scope="session")


def place(item):
    return item.callspec.params["guest"], item.callspec.params["source"]


def is_wanted(item, option):
    name, source = place(item)
    machine = MACHINES[name]
    sources = named_by(item, "sources") or (option("source") or "bpf",)
    if not machine.has_bpf:
        sources = ("tracefs",)
    is_long = machine.long or (source != sources[0] and name != DEFAULT_MACHINE)
    return (
        source in sources
        and option("kernel") in (None, name)
        and option("source") in (None, source)
        and (option("all") or not is_long)
    )


def is_guest_test(item):
    return item.path.is_relative_to(Path(__file__).parent)


@pytest.hookimpl(hookwrapper=True)
def pytest_collection_modifyitems(config, items):
    """Each machine boots once for each source, in whichever worker is free."""
    items[:] = [i for i in items if not is_guest_test(i) or is_wanted(i, config.getoption)]
    for item in filter(is_guest_test, items):
        item.add_marker(pytest.mark.xdist_group("-".join(place(item))))
        for mark in item.iter_markers("skip_on"):
            if mark.args == place(item)[: len(mark.args)]:
                item.add_marker(pytest.mark.skip(**mark.kwargs))
    yield
    # pytest groups by a parameter's position, not its value, which would boot a machine twice.
    items.sort(key=turn)


def turn(item):
    if not is_guest_test(item):
        return ()
    name, source = place(item)
    return name != DEFAULT_MACHINE, name, source, not item.get_closest_marker("first")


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
def source(request):
    return request.param


@pytest.fixture(scope="session", autouse=True)
def guest(request, source):
    """A booted guest with the normal build installed. It has no history from the other source."""
    machine = MACHINES[request.param]
    build = product.build_for(machine.arch)
    with qemu.boot(machine) as booted:
        product.install(booted, build)
        # Elsewhere Source=auto has to find the source by itself.
        if source == "tracefs" and machine.has_bpf:
            booted.write(SOURCE_DROP_IN, "[Daemon]\nSource=tracefs\n")
        Kernel(booted).tune()
        yield booted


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
        assert status["backend"] == "bpf", status["backend_note"]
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
        kernel.tune()
    return stopped_ipid


@pytest.fixture
def scratch(guest):
    """An empty folder in the guest that any user may write to."""
    path = guest.run("dir=$(mktemp -d); chmod 777 $dir; echo $dir").stdout.strip()
    yield path
    guest.run(f"rm -rf {path}")
