# SPDX-License-Identifier: GPL-2.0-or-later
"""The function in the sender's own program. The counts are those of tests/guest/frees.c."""

import html
import random
import re
import subprocess
import time

import pytest

from support import needs
from support.service import DATABASE, pick, total
from support.waiting import eventually
from vm import paths

SOURCE = paths.TOP / "tests/guest/frees.c"
COUNTS = [("flush_cache", 7), ("rotate_log", 12)]
LINE_OF_ROTATE_LOG = SOURCE.read_text().splitlines().index("FREEING(rotate_log)") + 1
long = pytest.mark.long

pytestmark = [pytest.mark.sources("bpf"), needs.X86]


@pytest.fixture
def build(guest, scratch, tmp_path):
    """Compiles it with no frame pointers, runs `then`, and gives its path in the guest."""

    def compile_as(name, *options, compiler="cc", then="true"):
        flags = ["-O2", "-fomit-frame-pointer", "-D_GNU_SOURCE", *options]
        subprocess.run([compiler, *flags, SOURCE, "-o", name], cwd=tmp_path, check=True)
        subprocess.run(then, shell=True, cwd=tmp_path, check=True)
        for file in tmp_path.glob(f"{name}*"):
            guest.put(file, f"{scratch}/{file.name}")
        return f"{scratch}/{name}"

    return compile_as


@pytest.fixture
def unwinding(ipid):
    ipid.add_config("[Daemon]\nUserStacks=yes\n")
    ipid.systemctl("reload")
    return ipid


def flushes(name):
    return f"--comm {name} --cause tlb-munmap"


def callers(ipid, name):
    rows = ipid.top(f"{flushes(name)} --by caller")
    return sorted((row["caller"] or "-", row["hits"]) for row in rows)


def stack_of(ipid, name, caller):
    (row,) = ipid.ask(f"events {flushes(name)} --caller '{caller}' --limit 1")["rows"]
    return row["user_stack"]


def parsers(guest):
    return guest.run("pgrep -x ipid-parser", check=False).stdout.split()


def test_two_functions_with_equal_frames_are_told_apart(ipid, build, guest, cpu):
    program, window = build("gw", "-g"), ipid.from_now()
    guest.run(f"cp {program} {program}-off; systemd-run -u gw --wait {program}-off {cpu} count")
    assert callers(ipid, "gw-off") == [("-", 19)]
    assert "UserStacks=gw.service" in guest.run(f"ipictl why {window} {flushes('gw-off')}").stdout
    assert not ipid.ask(f"top {window} --comm gw-off --caller rotate_log")["coverage"]["complete"]

    ipid.add_config("[Daemon]\nUserStacks=yes\n")
    ipid.systemctl("reload")
    guest.run(
        f"setpriv --reuid 1234 {program} {cpu} await={program}.go count rest &"
        f"sleep 1; touch {program}.go; wait $!"
    )

    assert callers(ipid, "gw") == COUNTS
    stack = stack_of(ipid, "gw", "rotate_log")
    assert stack[:3] == [
        "munmap in libc.so.6",
        "free in libc.so.6",
        f"rotate_log in gw at frees.c:{LINE_OF_ROTATE_LOG}",
    ]
    assert any(frame.startswith("main in gw") for frame in stack)
    coverage = ipid.ask(f"top {window} {flushes('gw')} --caller rotate_log")["coverage"]
    assert coverage["complete"], coverage["notes"]
    calls = f"rotate_log > free > munmap (frees.c:{LINE_OF_ROTATE_LOG})"
    assert f"12 hits  {calls}" in guest.run(f"ipictl why {flushes('gw')}").stdout
    (hit,) = ipid.ask(f"events {flushes('gw')} --caller rotate_log --limit 1")["rows"]
    at = f"@{hit['time_usec'] // 10**6}.{hit['time_usec'] % 10**6:06}"
    assert calls in guest.run(f"ipictl explain --cpu {cpu} --at {at} --took 20ms").stdout
    export = "ipictl export --comm gw --output - --format"
    assert calls in html.unescape(guest.run(f"{export} html").stdout)
    assert re.search(r";rotate_log;free;munmap;.* 12\n", guest.run(f"{export} folded").stdout)
    stored = f"ipictl why --db {DATABASE} {flushes('gw')}"
    assert f"12 hits  {calls}" in guest.run(stored).stdout

    (parser,) = parsers(guest)
    status = guest.run(f"cat /proc/{parser}/status").stdout
    assert "Uid:\t65534\t65534\t65534" in status
    assert "CapPrm:\t0000000000000000" in status
    ipid.add_config("")
    ipid.systemctl("reload")
    eventually(lambda: not parsers(guest), "the end of the unwinder")


@long
def test_cpp_names_are_demangled(unwinding, build, guest, cpu):
    guest.run(f"{build('gw-cpp', '-x', 'c++', compiler='c++')} {cpu} count rest")
    assert callers(unwinding, "gw-cpp") == [(f"gateway::{name}", n) for name, n in COUNTS]


@long
@pytest.mark.parametrize(("name", "compiler"), [("gw-gnu", "c++"), ("gw-llvm", "clang++")])
def test_inlined_templates_are_no_callers(unwinding, build, guest, cpu, name, compiler):
    guest.run(f"{build(name, '-g', '-x', 'c++', compiler=compiler)} {cpu} vector rest")
    assert callers(unwinding, name) == [("gateway::drop_orders", 2)]
    stack = stack_of(unwinding, name, "gateway::drop_orders")
    assert any(re.match(r"std::vector<.*>::~vector in ", frame) for frame in stack)
    assert f"gateway::drop_orders in {name} at frees.c:" in "".join(stack)


@long
def test_a_handler_is_set_off_from_what_it_interrupted(unwinding, build, guest, cpu):
    guest.run(f"{build('gw-signal')} {cpu} signal rest")
    assert callers(unwinding, "gw-signal") == [("on_signal", 2)]
    stack = stack_of(unwinding, "gw-signal", "on_signal")
    assert stack[2:4] == ["on_signal in gw-signal", "[signal]"]
    assert "main in gw-signal" in stack[4:]


@long
def test_a_stack_says_whether_it_is_cut(unwinding, build, guest, cpu):
    guest.run(f"{build('gw-wide')} {cpu} wide count rest")
    assert stack_of(unwinding, "gw-wide", "churn")[-2:] == [
        "free_from_wide_frame in gw-wide",
        "[cut]",
    ]
    assert stack_of(unwinding, "gw-wide", "rotate_log")[-1] == "_start in gw-wide"


@long
def test_rust_names_are_demangled(unwinding, build, guest, cpu):
    legacy = "rotate_log=_ZN7gateway10rotate_log17h0f1e2d3c4b5a6978E"
    v0 = "flush_cache=_RNvCs1234_7gateway11flush_cache"
    rename = f"objcopy --redefine-sym {legacy} --redefine-sym {v0} gw-rust"
    guest.run(f"{build('gw-rust', then=rename)} {cpu} count rest")
    assert callers(unwinding, "gw-rust") == [(f"gateway::{name}", n) for name, n in COUNTS]


@long
@pytest.mark.parametrize(
    ("name", "compiler", "options"),
    [
        ("gw-static", "cc", ["-static"]),
        ("gw-fixed", "cc", ["-no-pie"]),
        ("gw-clang", "clang", ["-g"]),
    ],
)
def test_other_builds(unwinding, build, guest, cpu, name, compiler, options):
    guest.run(f"{build(name, *options, compiler=compiler)} {cpu} count rest")
    assert callers(unwinding, name) == COUNTS
    assert (" at frees.c:" in "".join(stack_of(unwinding, name, "rotate_log"))) == ("-g" in options)


@long
def test_in_a_container(unwinding, build, guest, scratch, cpu):
    program = build("gw-boxed")
    guest.run(f"""
        mkdir {scratch}/root; unshare --mount --pid --fork bash -ec '
            mount -t tmpfs none {scratch}/root; cd {scratch}/root; mkdir -m 1777 tmp
            mkdir -m 700 app; mv {program} app/
            cp --parents $(ldd app/gw-boxed | grep -o "/[^ ]*") .
            exec chroot . /app/gw-boxed {cpu} count jit rest'
    """)
    assert callers(unwinding, "gw-boxed") == [(r"Cache.evict()\x3b in \x1b[31m", 5), *COUNTS]


@long
@pytest.mark.parametrize("change", ["rm", "mv /usr/bin/true.copy"])
def test_after_the_file_has_gone(unwinding, build, guest, cpu, change):
    name = f"gw-{change[:2]}"
    program = build(name)
    guest.run(f"""
        cp /usr/bin/true /usr/bin/true.copy
        {program} {cpu} await={program}.go count rest &
        until [ -e {program}.go.ready ]; do sleep 0.1; done
        {change} {program}; rm -f /usr/bin/true.copy; touch {program}.go; wait $!
    """)
    assert callers(unwinding, name) == COUNTS
    assert f"rotate_log in {name}" in stack_of(unwinding, name, "rotate_log")


@long
def test_a_stripped_program_gives_its_build_id_and_offset(unwinding, build, guest, tmp_path, cpu):
    program = build("gw-bare", "-g", then="cp gw-bare whole; strip gw-bare")
    guest.run(f"{program} {cpu} count rest")

    found = callers(unwinding, "gw-bare")
    offsets = [caller.removeprefix("gw-bare+") for caller, _ in found]
    said = subprocess.check_output(["addr2line", "-fe", tmp_path / "whole", *offsets], text=True)
    assert sorted(zip(said.split()[::2], (n for _, n in found), strict=True)) == COUNTS
    notes = subprocess.check_output(["readelf", "-n", tmp_path / "whole"], text=True)
    build_id = re.search(r"Build ID: (\w+)", notes)[1]
    assert f"{offsets[0]} in gw-bare (build id {build_id})" in stack_of(
        unwinding, "gw-bare", found[0][0]
    )


@long
@pytest.mark.parametrize("place", ["link", "id"])
def test_separate_debug_files(unwinding, build, guest, tmp_path, cpu, place):
    name = f"gw-by-{place}"
    split = f"objcopy --only-keep-debug --compress-debug-sections {name} {name}.debug; strip {name}"
    program = build(name, "-g", then=f"{split}; objcopy --add-gnu-debuglink={name}.debug {name}")
    if place == "id":
        notes = subprocess.check_output(["readelf", "-n", tmp_path / name], text=True)
        first, rest = re.search(r"Build ID: (..)(\w+)", notes).groups()
        folder = f"/usr/lib/debug/.build-id/{first}"
        guest.run(f"mkdir -p {folder}; mv {program}.debug {folder}/{rest}.debug")
    guest.run(f"{program} {cpu} count inlined rest; rm -rf /usr/lib/debug/.build-id")

    assert callers(unwinding, name) == [("drop_page", 3), *COUNTS]
    line = f"rotate_log in {name} at frees.c:{LINE_OF_ROTATE_LOG}"
    assert line in stack_of(unwinding, name, "rotate_log")


@long
def test_a_library_in_the_place_of_another_is_not_taken_for_it(unwinding, build, guest, cpu):
    plugins = [build(f"{n}.so", "-shared", "-fPIC", f"-DPLUGIN=in_{n}") for n in ("one", "two")]
    steps = " ".join(f"plugin={path}" for path in plugins)
    guest.run(f"{build('gw-plugins')} {cpu} {steps}")

    found = dict(callers(unwinding, "gw-plugins"))
    assert found["in_one"] == 4
    # Until the map has been read with the second, its place is in doubt.
    assert found.get("in_two", 0) <= 4


@long
def test_a_process_that_ends_or_runs_another_program_at_once(unwinding, build, guest, cpu):
    swapped = ["-Drotate_log=other_log", "-Dflush_cache=other_cache"]
    first, second = build("gw-brief"), build("gw-other", *swapped)
    guest.run(f"for i in $(seq 8); do {first} {cpu} count; {second} {cpu} count; sleep 0.5; done")

    for name, functions in [
        ("gw-brief", "rotate_log flush_cache"),
        ("gw-other", "other_log other_cache"),
    ]:
        found = dict(callers(unwinding, name))
        often, seldom = (found.pop(function, 0) for function in functions.split())
        assert (often <= 8 * 12, seldom <= 8 * 7) == (True, True)
        assert (found.pop("-", 0) + often + seldom, found) == (8 * 19, {})


@long
def test_a_storm_gets_a_sample_and_leaves_room_for_others(unwinding, build, guest, kernel, cpu):
    stormy, rare = build("gw-storm"), build("gw-rare")
    started = time.monotonic()
    guest.run(f"""
        {rare} {kernel.isolated[1]} await={rare}.go inlined rest &
        {stormy} {cpu} storm await={stormy}.go storm storm rest &
        until [ -e {stormy}.go.ready ]; do sleep 0.1; done
        touch {stormy}.go; sleep 0.5; touch {rare}.go; wait
    """)
    seconds = time.monotonic() - started

    found = dict(callers(unwinding, "gw-storm"))
    assert found["churn"] + found["-"] == 9000
    assert 80 <= found["churn"] <= 100 * (seconds + 1)
    assert [n for caller, n in callers(unwinding, "gw-rare") if caller != "-"] == [3]
    (row,) = unwinding.ask(f"why {flushes('gw-storm')}")["rows"]
    assert row["sampled"]
    assert f"{found['churn']} of 9000" in row["callers_note"]
    assert not unwinding.ask("top --comm gw-storm --caller churn")["coverage"]["complete"]


@long
def test_only_the_named_units_are_unwound(ipid, build, guest, cpu):
    ipid.add_config("[Daemon]\nUserStacks=gw-in*.service\n")
    ipid.systemctl("reload")
    for name in ("gw-out", "gw-in"):
        guest.run(f"systemd-run -u {name} --wait {build(name)} {cpu} count rest")

    assert (callers(ipid, "gw-in"), callers(ipid, "gw-out")) == (COUNTS, [("-", 19)])


@long
@pytest.mark.machines("6.12", "6.12-isolcpus", "newest")
def test_unwinding_sends_no_ipi(ipid, build, guest, kernel, cpu):
    program, busy = build("gw-quiet", "-g"), kernel.isolated[1]
    kernel.spin(busy)
    before = kernel.settled_ipis(busy)

    ipid.add_config("[Daemon]\nUserStacks=yes\n")
    ipid.systemctl("reload")
    guest.run(f"{program} {cpu} rest count rest storm")
    assert callers(ipid, "gw-quiet")[2:] == COUNTS
    assert not kernel.thread_cpus(parsers(guest)[0]) & set(kernel.isolated)
    # Without nohz_full, any restart sends a few.
    if guest.machine.nohz_full:
        ipid.systemctl("restart")
    ipid.add_config("")
    ipid.systemctl("reload")

    assert kernel.settled_ipis(busy) == before


@long
def test_damaged_files_stop_nothing(unwinding, build, guest, scratch, tmp_path, cpu):
    daemon = unwinding.property("MainPID")
    sound = build("gw-sound", "-g")
    table = subprocess.check_output(["readelf", "-SW", tmp_path / "gw-sound"], text=True)
    pattern = r"\] \.(?:debug_\w+|symtab|strtab|eh_frame\w*) +\w+ +\w+ (\w+) (\w+)"
    unloaded = [(int(start, 16), int(size, 16)) for start, size in re.findall(pattern, table)]
    chance = random.Random(16)
    for number in range(24):
        data = bytearray((tmp_path / "gw-sound").read_bytes())
        section_headers = (int.from_bytes(data[40:48], "little"), 64 * data[60])
        for start, size in chance.sample([*unloaded, section_headers], 3):
            for _ in range(1 + size // 30):
                data[start + chance.randrange(size)] = chance.randrange(256)
        (tmp_path / "damaged").write_bytes(data)
        guest.put(tmp_path / "damaged", f"{scratch}/gw-damaged{number}")
    guest.run(
        f"""
        chmod +x {scratch}/gw-damaged*; touch {scratch}/go
        for file in {scratch}/gw-damaged*; do
            rm {scratch}/go; $file {cpu} inlined await={scratch}/go &
            sleep 0.7; touch {scratch}/go; wait $!
        done
    """,
        timeout=200,
    )
    assert total(unwinding.top(flushes("'gw-damaged*'"))) == 24 * 3

    # As if it were in an endless loop.
    guest.run(f"{sound} {cpu} count rest; kill -STOP $(pgrep -x ipid-parser)")
    guest.run(f"{build('gw-hangs')} {cpu} count rest")
    assert callers(unwinding, "gw-hangs") == [("-", 19)]
    said = "journalctl -b -q -u 'ipid-unwinder@*' -g 'are damaged' --since -30s"
    eventually(lambda: not parsers(guest), "the end of the parser", seconds=30)
    assert guest.run(said).stdout
    guest.run(f"{sound} {cpu} count rest")
    assert callers(unwinding, "gw-sound") == [(name, 2 * n) for name, n in COUNTS]
    assert unwinding.property("MainPID") == daemon


@long
def test_outside_systemd_it_runs_its_own_unwinder(stopped_ipid, build, guest, scratch, cpu):
    program = build("gw-alone")
    guest.write(f"{scratch}/conf", "[Daemon]\nUserStacks=yes\n")
    guest.run(f"""
        ipid --no-bus --config {scratch}/conf --db {scratch}/db & daemon=$!
        until pgrep -x ipid-parser; do sleep 0.2; done
        {program} {cpu} count rest; kill $daemon; wait $daemon
    """)
    rows = stopped_ipid.top(f"--db {scratch}/db {flushes('gw-alone')} --by caller")
    assert pick(rows, "caller", "hits") == COUNTS
    eventually(lambda: not parsers(guest), "the end of the parser")
