# SPDX-License-Identifier: GPL-2.0-or-later
"""Options and fixtures that every rung of tests shares."""

import pytest

from vm import paths
from vm.machines import MACHINES

pytest.register_assert_rewrite("support")


def pytest_addoption(parser):
    parser.addoption("--all", action="store_true", help="run the tests marked long too")
    parser.addoption("--kernel", choices=list(MACHINES), help="run guest tests on this one only")
    parser.addoption("--source", choices=["bpf", "tracefs"], help="run guest tests with this only")
    parser.addoption("--package", help="test this Debian package, and do not build one")


def pytest_collection_modifyitems(config, items):
    if not config.getoption("all"):
        config.hook.pytest_deselected(items=[i for i in items if i.get_closest_marker("long")])
        items[:] = [i for i in items if not i.get_closest_marker("long")]


@pytest.fixture(scope="session", params=[paths.BUILD, paths.SANITIZED_BUILD], ids=lambda p: p.name)
def bindir(request):
    """The folder with ipid and ipictl. A test that uses it runs once for each build."""
    if not (request.param / "ipictl").exists():
        pytest.fail(f"not built: run tools/build {request.param.name}", pytrace=False)
    return request.param


@pytest.fixture(scope="session", autouse=True)
def _fatal_sanitizers():
    """A sanitizer's finding must not pass for the programs' own exit status 1."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("ASAN_OPTIONS", "exitcode=99")
        patch.setenv("UBSAN_OPTIONS", "halt_on_error=1:print_stacktrace=1:exitcode=99")
        yield
