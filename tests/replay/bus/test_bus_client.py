# SPDX-License-Identifier: GPL-2.0-or-later
"""ipictl as a bus client: a private dbus-daemon, and a stand-in for ipid with scripted replies."""

import json
import shutil
import time

import pytest

from support.private_bus import private_bus
from support.service import assert_one_line_error

dbus = pytest.importorskip("dbus")
GLib = pytest.importorskip("gi.repository.GLib")
DBusGMainLoop = pytest.importorskip("dbus.mainloop.glib").DBusGMainLoop
lowlevel = pytest.importorskip("dbus.lowlevel")

HOUR_USEC = 3_600_000_000


@pytest.fixture
def bus(ipictl, request):
    if not shutil.which("dbus-daemon"):
        pytest.skip("dbus-daemon is not installed")
    with private_bus(ipictl, getattr(request, "param", "")) as address:
        yield address


class StandIn:
    def __init__(self, address, ipictl):
        self.ipictl = ipictl
        self.calls = []
        self.replies = []
        self.connection = dbus.bus.BusConnection(address, mainloop=DBusGMainLoop())
        self.connection.add_message_filter(self.on_message)
        self.connection.request_name("io.ipid1")

    def on_message(self, connection, call):
        if (call.get_path(), call.get_interface()) != ("/io/ipid1", "io.ipid1.Monitor"):
            return lowlevel.HANDLER_RESULT_NOT_YET_HANDLED
        self.calls.append((call.get_member(), *call.get_args_list()))
        connection.send_message(self.replies.pop(0)(call))
        return lowlevel.HANDLER_RESULT_HANDLED

    def run(self, arguments, *replies):
        self.replies = list(replies)
        process = self.ipictl.start(arguments)
        deadline = time.monotonic() + 20
        while process.poll() is None and time.monotonic() < deadline:
            if not GLib.MainContext.default().iteration(False):
                time.sleep(0.002)
        return self.ipictl.finish(process)


@pytest.fixture
def stand_in(bus, ipictl):
    service = StandIn(bus, ipictl)
    yield service
    service.connection.close()


def returns(signature, *values):
    def reply(call):
        message = lowlevel.MethodReturnMessage(call)
        message.append(*values, signature=signature)
        return message

    return reply


def fails(name, text):
    return lambda call: lowlevel.ErrorMessage(call, f"org.freedesktop.DBus.Error.{name}", text)


def window(*notes):
    coverage = {"complete": not notes, "observed_usec": dbus.UInt64(HOUR_USEC), "cpus": "2-3"}
    coverage["notes"] = dbus.Array(notes, signature="s")
    return {
        "since_usec": dbus.UInt64(HOUR_USEC),
        "until_usec": dbus.UInt64(2 * HOUR_USEC),
        "coverage": dbus.Dictionary(coverage, signature="sv"),
    }


def page(rows, *notes, **meta):
    columns = ["cpu", "comm", "hits", "stolen_ns", "pid"]
    return returns(
        "aa{sv}a{sv}", rows, window(*notes) | {"truncated": False, "columns": columns} | meta
    )


def test_no_bus(ipictl):
    assert_one_line_error(ipictl.run("top"), "system bus", "--db")


@pytest.mark.usefixtures("bus")
@pytest.mark.parametrize("verb", ["top", "cpus", "status"])
def test_no_daemon(ipictl, verb):
    assert_one_line_error(ipictl.run(verb), "not running", "systemctl start ipid")


@pytest.mark.parametrize("bus", ['<deny send_destination="io.ipid1"/>'], indirect=True)
def test_access_denied(stand_in):
    assert_one_line_error(stand_in.run("top"), "group ipid")


def test_options_become_the_keys_of_the_query(stand_in):
    options = "--isolated --cpu 2 --cpu 3 --since @5 --by cpu,comm --sort +stolen --limit 9"
    assert stand_in.run(f"top {options} --comm a,b --comm 'caf\udcc3'", page([])).status == 0
    query = {
        "isolated": True,
        "cpu": "2,3",
        "since_usec": 5_000_000,
        "by": ["cpu", "comm"],
        "sort": "+stolen_ns",
        "limit": 9,
        "comm": ["a,b", r"caf\xc3"],
    }
    assert stand_in.calls == [("Top", query)]


def test_pages_are_joined_and_absent_values_are_null(stand_in):
    result = stand_in.run(
        "top --json --cpu 2-3",
        page([{"cpu": 2, "comm": "one", "hits": 9}], cursor="second"),
        page([{"hits": 8, "cpu": 3}], "A commit failed.", cursor="third"),
        page([{"cpu": 2, "hits": 7, "pid": 812}], truncated=True),
    )
    assert [query for _, query in stand_in.calls] == [
        {"cpu": "2-3"},
        {"cpu": "2-3", "cursor": "second"},
        {"cpu": "2-3", "cursor": "third"},
    ]
    answer = json.loads(result.stdout)
    assert [list(row.values()) for row in answer["rows"]] == [
        [2, "one", 9, None, None],
        [3, None, 8, None, None],
        [2, None, 7, None, 812],
    ]
    assert (answer["truncated"], answer["coverage"]["notes"]) == (True, ["A commit failed."])
    assert not {"cursor", "columns"} & set(answer)


def test_a_live_table(stand_in):
    row = {"cpu": 2, "comm": "turbostat", "pid": 812, "hits": 1204}
    result = stand_in.run("top", page([row | {"stolen_ns": 2_100_000}]))
    assert result.stdout == (
        "CPU  HITS  IPIS  STOLEN  MAX  COMM (PID)\n"
        "  2  1204     -  2.1 ms    -  turbostat (812)\n"
        "Last 1 h, CPUs 2-3. Watched all of it, nothing lost."
        " `ipictl why --cpu 2` says what to change.\n"
    )


def test_status_takes_no_argument(stand_in):
    result = stand_in.run("status --json", returns("a{sv}", window() | {"source": "live"}))
    status = json.loads(result.stdout)
    assert stand_in.calls == [("Status",)]
    assert (status["source"], status["dialect"]) == ("live", None)


@pytest.mark.parametrize(
    ("reply", "words", "status"),
    [
        (fails("InvalidArgs", "there is no CPU 9"), "there is no CPU 9", 2),
        (fails("Failed", "disk I/O error"), "disk I/O error", 1),
        (fails("LimitsExceeded", "too many calls"), "ipictl: too many calls", 1),
        (fails("NoReply", "gone"), "systemctl status ipid", 1),
        (fails("UnknownMethod", "no Top"), "systemctl restart ipid", 1),
        (returns("s", "surprise"), "systemctl restart ipid", 1),
    ],
)
def test_a_failure_on_a_later_page_prints_no_rows(stand_in, reply, words, status):
    result = stand_in.run("top --csv", page([{"cpu": 2}], cursor="second"), reply)
    assert_one_line_error(result, words, status=status)
