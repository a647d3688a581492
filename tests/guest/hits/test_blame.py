# SPDX-License-Identifier: GPL-2.0-or-later
"""Who is named for a hit: its owner, the origin behind a kworker, its stack; and single hits."""

import json

import pytest

from support import needs
from support.foreground import foreground
from support.kernel import INSTANCES
from support.service import BUS_TARGET, pick, total, unwrap
from support.waiting import eventually
from vm import product

pytestmark = pytest.mark.sources("bpf", "tracefs")

CGROUPS = "/sys/fs/cgroup"
READS = "--function __rdmsr_safe_on_cpu --function __perf_event_read"
POD = "0f3a5c1e-7b2d-4e8f-9a6b-1c2d3e4f5a6b"
CONTAINER = "5d41402abc4b2a76b9719d911017c592" * 2
SCOPE = f"crio-{CONTAINER}.scope"
POD_CGROUP = (
    "/kubepods.slice/kubepods-burstable.slice"
    f"/kubepods-burstable-pod{POD.replace('-', '_')}.slice/{SCOPE}"
)
FIRST, SECOND = "/blame.slice/first.service", "/blame.slice/second.service"


@pytest.fixture(scope="module")
def _steps_installed(guest):
    build = product.build_for(guest.machine.arch)
    guest.put(build / "tests/guest/ipid-steps", "/usr/local/bin/ipid-steps")


@pytest.fixture
def steps(_steps_installed, guest, cpu):
    """Runs tests/guest/steps.c and returns the pids that it printed, by label."""

    def run(words):
        lines = guest.run(f"ipid-steps {cpu} {words}", timeout=180).stdout.splitlines()
        return {label: int(pid) for label, pid in map(str.split, lines)}

    return run


@pytest.fixture(scope="module")
def cgroups(guest):
    guest.run(f"cd {CGROUPS}; mkdir -p .{POD_CGROUP} .{FIRST} .{SECOND}")
    yield
    guest.run(f"cd {CGROUPS}; find kubepods.slice blame.slice -depth -type d -exec rmdir {{}} +")


def events(ipid, arguments):
    return ipid.ask(f"events {arguments}")["rows"]


def in_order(rows, *columns):
    return [tuple(row[column] for column in columns) for row in rows]


@pytest.mark.usefixtures("steps")
@pytest.mark.long
def test_fifty_short_lived_units_are_each_named(ipid, guest, cpu):
    guest.run(f"""
        for n in $(seq 50); do
            systemd-run -q --no-block --unit brief-$n ipid-steps {cpu} name=brief-$n send=1
        done
        while [ "$(systemctl list-units --no-legend 'brief-*' --state active,activating)" ] ||
            [ "$(systemctl list-jobs --no-legend 'brief-*')" ]; do sleep 0.1; done
    """)
    rows = ipid.top(f"{READS} --comm 'brief-*' --by comm,unit,cgroup")
    names = [f"brief-{n}" for n in range(1, 51)]
    assert pick(rows, "comm", "unit", "cgroup", "hits") == sorted(
        (name, f"{name}.service", f"/system.slice/{name}.service", 1) for name in names
    )


@pytest.mark.usefixtures("cgroups")
@pytest.mark.parametrize(
    ("name", "way_in", "way_out"),
    [
        ("moved-in", "move={pod}", ""),
        ("born-in-empty", "fork-into={pod}", ""),
        # No event names this child's cgroup, so it has to live until /proc is read.
        ("born-in-used", "move={pod} fork-as=30001 move={first} fork-into={pod}", "sleep=1500"),
    ],
    ids=["moved-in", "born-in-empty", "born-in-used"],
)
def test_a_sender_in_a_pod_has_its_pod_and_container(ipid, steps, name, way_in, way_out):
    way_in = way_in.format(pod=CGROUPS + POD_CGROUP, first=CGROUPS + FIRST)
    pids = steps(f"{way_in} name={name} pid=sender send=1 {way_out}")
    rows = events(ipid, f"{READS} --comm {name}")
    assert pick(rows, "pid", "cgroup", "unit", "pod", "container") == [
        (pids["sender"], POD_CGROUP, SCOPE, POD, CONTAINER)
    ]


@pytest.mark.usefixtures("cgroups")
@needs.THREAD_RENAMES
def test_each_send_has_the_name_and_unit_of_its_moment(ipid, steps):
    pid = steps(
        f"move={CGROUPS}{FIRST} sibling=shifty-thread name=shifty-1 send=1 name=shifty-2 send=1"
        f" move={CGROUPS}{SECOND} send=1 sibling-sends name=shifty-3 pid=process"
    )["process"]
    rows = events(ipid, f"{READS} --comm 'shifty-*'")
    assert in_order(rows, "comm", "unit", "pid") == [
        ("shifty-1", "first.service", pid),
        ("shifty-2", "first.service", pid),
        ("shifty-2", "second.service", pid),
        ("shifty-thread", "second.service", pid),
    ]
    assert [row["tid"] == pid for row in rows] == [True, True, True, False]


@pytest.mark.usefixtures("cgroups", "steps")
def test_a_reused_pid_is_another_sender(ipid, guest, cpu):
    guest.run(f"""
        ipid-steps {cpu} move={CGROUPS}{FIRST} name=reused-1 fork-as=30002 send=1
        ipid-steps {cpu} move={CGROUPS}{SECOND} name=reused-2 fork-as=30002 send=1
    """)
    assert in_order(events(ipid, f"{READS} --comm 'reused-*'"), "comm", "unit", "pid") == [
        ("reused-1", "first.service", 30002),
        ("reused-2", "second.service", 30002),
    ]


def test_stat_refresh_is_work_from_its_writer(ipid, kernel, guest, cpu):
    """Beside an ordinary task the kworker runs, and the tick has to start."""
    spinner = int(guest.run(f"ipid-workload spin --cpu {cpu} --victim trader").stdout)
    try:
        before = kernel.settled_ipis(cpu)
        window = ipid.from_now()
        pid = kernel.send("stat-refresh", 1, cpu=cpu, name="refresher")
        arrived = kernel.ipis(cpu) - before
        rows = events(ipid, f"--cpu {cpu} {window}")
    finally:
        guest.run(f"kill {spinner}")

    (work,) = (row for row in rows if row["function"] == "refresh_vm_stats")
    assert in_order([work], "kind", "comm", "pid", "ipi", "cause", "victim") == [
        ("work", "refresher", pid, False, "vmstat-refresh", "trader")
    ]
    assert work["stolen_ns"] > 0
    assert "vmstat_refresh" in work["stack"]
    escorts = {row["function"] for row in rows if row["cause"] == "vmstat-refresh" and row["ipi"]}
    assert "nohz_full_kick_func" in escorts, rows
    if not escorts & {"sched_ttwu_pending", "reschedule"}:
        # The scheduler may leave the kworker to wait for the tick, with no IPI to wake it.
        assert sum(row["ipi"] for row in rows) == arrived, rows
    assert {row["cause"] for row in rows if row["comm"] == "refresher"} == {"vmstat-refresh"}


@pytest.mark.usefixtures("cgroups")
@needs.X86
def test_immediate_work_is_blamed_on_whoever_queued_it(ipid, steps, cpu):
    """With four CPUs, the kernel flushes once 96 MB of vmalloc space have been freed."""
    pid = steps(f"move={CGROUPS}{FIRST} name=map-freer pid=freer vfree=100")["freer"]
    query = f"--cpu {cpu} --comm map-freer --via drain_vmap_area_work"
    rows = eventually(lambda: events(ipid, query), "the flush")
    assert set(pick(rows, "kind", "pid", "unit")) == {("call", pid, "first.service")}
    assert all("drain_vmap_area_work" in row["stack"] for row in rows)


def test_delayed_work_is_blamed_on_whoever_armed_it(ipid, kernel, guest):
    """A second after the last perf event is closed, a kworker turns a static key off."""
    guest.run("systemd-run -q --wait --unit profiler perf stat -e task-clock true")
    flips = "--function do_sync_core --function do_nothing"
    query = f"--isolated {flips} --via perf_sched_delayed --unit profiler.service"
    rows = eventually(lambda: ipid.top(f"{query} --by cpu,comm"), "the key's flip")
    assert pick(rows, "cpu", "comm") == [(each, "perf") for each in kernel.isolated]

    (row,) = ipid.ask(f"why {query}")["rows"]
    assert row["chain"].startswith("perf → work item perf_sched_delayed → ")
    assert row["chain"].endswith(f" → CPUs {guest.machine.isolated}")
    assert "perf_sched_delayed" in row["stack"]


@needs.X86
def test_a_module_that_is_loaded_later_has_its_symbols(ipid, guest, cpu):
    window = ipid.from_now()
    guest.run(f"""
        test ! -e /sys/module/cpuid
        modprobe cpuid
        dd if=/dev/cpu/{cpu}/cpuid of=/dev/null bs=16 count=1
    """)
    try:
        (row,) = events(ipid, f"--cpu {cpu} --comm dd {window}")
        # Later kernels call it cpuid_read_f.
        reader = guest.run(r"grep -oP ' \Kcpuid_read(_f)?(?=\s+\[cpuid\])' /proc/kallsyms").stdout
    finally:
        guest.run("modprobe -r cpuid")
    assert row["function"] == "cpuid_smp_cpuid"
    assert reader.strip() in row["stack"]


def test_why_gives_the_present_value_of_a_setting(ipid, guest):
    """The strict policy, 2, starts with a work item on every CPU."""
    knob = "/proc/sys/vm/overcommit_memory"
    old = guest.run(f"cat {knob}").stdout.strip()
    try:
        guest.run(f"echo 2 >{knob}; echo 1 >{knob}")
        (row,) = ipid.ask("why --isolated --function sync_overcommit_as")["rows"]
        (on_bus,), _ = ipid.call("Why", "2 isolated b true function s sync_overcommit_as")
    finally:
        guest.run(f"echo {old} >{knob}")
    assert (row["cause"], row["cpus"]) == ("overcommit-sync", guest.machine.isolated)
    assert row["settings"] == [{"file": knob, "value": "1"}]
    assert list(map(unwrap, on_bus["settings"])) == row["settings"]
    assert row["senders"][0]["pod"] is None


@pytest.mark.parametrize("method", ["Events", "Why"])
@pytest.mark.usefixtures("ipid")
def test_the_group_may_ask_and_no_one_else(guest, method):
    call = f"busctl call {BUS_TARGET} {method} 'a{{sv}}' 1 limit u 1"
    guest.run(f"setpriv --reuid nobody --regid ipid --clear-groups {call}")
    stranger = f"setpriv --reuid nobody --regid nogroup --clear-groups {call}"
    assert "denied" in guest.run(stranger, check=False).stderr


@pytest.mark.sources("tracefs")
@needs.X86
def test_ipids_own_start_is_named_as_its_own(stopped_ipid, guest):
    ipid = stopped_ipid
    started = guest.run("date +%s.%6N").stdout.strip()
    ipid.systemctl("start")
    query = f"--isolated --since @{started} --function do_sync_core"
    ((comm, unit, pid, cause),) = pick(
        ipid.top(f"{query} --by comm,unit,cause"), "comm", "unit", "pid", "cause"
    )
    assert (comm, unit, pid) == ("ipid", "ipid.service", int(ipid.property("MainPID")))
    assert "ipid" in cause


@pytest.mark.long
@pytest.mark.sources("tracefs")
@pytest.mark.machines("6.12", "6.12-rt")
def test_one_rare_ipi_in_a_storm_is_kept(ipid, kernel, guest, steps, cpu):
    """On later kernels the stacks go on through a storm."""
    quiet = kernel.isolated[1]
    kernel.spin(quiet)
    before = kernel.settled_ipis(quiet)
    window = ipid.from_now()
    pid = steps("name=storm send=25000 name=rare send=1 name=storm send=25000 pid=storm")["storm"]

    # The flight recorder has the whole storm, until a restart leaves only the sample.
    ipid.systemctl("restart")
    answer = ipid.ask(f"events --cpu {cpu} {READS} {window}")
    (rare,) = (row for row in answer["rows"] if row["comm"] == "rare")
    assert rare["pid"] == pid
    assert answer["truncated"]
    # 200 for each minute that the storm touched.
    assert 200 < len(answer["rows"]) <= 4 * 200
    assert answer["dropped_hits"] == 50001 - len(answer["rows"])
    assert any("not kept" in note for note in answer["coverage"]["notes"])
    assert answer["coverage"]["complete"], answer["coverage"]
    counts = ipid.top(f"--cpu {cpu} {READS} {window} --by comm")
    assert pick(counts, "comm", "hits") == [("rare", 1), ("storm", 50000)]

    assert "msr_read" in answer["rows"][0]["stack"]
    assert rare["stack"] is None
    triggers = f"cat {INSTANCES}/*/events/csd/csd_queue_cpu/trigger"
    eventually(lambda: "stacktrace:" in guest.run(triggers).stdout, "stacks are taken again")
    steps("name=after-storm send=1")
    (after,) = events(ipid, f"{READS} --comm after-storm")
    assert "msr_read" in after["stack"]
    assert kernel.ipis(quiet) == before, ipid.top(f"--cpu {quiet} {window}")
    assert total(ipid.top(f"--isolated --unit ipid.service {window}")) == 0


@pytest.mark.long
@needs.X86
def test_a_large_answer_comes_whole_through_its_pages(ipid, steps):
    names = [f"paged-{n}" for n in range(6)]
    steps(" ".join(f"name={name} send=150" for name in names))
    first_page, meta = ipid.call("Events", "2 comm s 'paged-*' function s '__rdmsr*'")
    assert 0 < len(first_page) < meta["kept_hits"] == 900
    assert [row["comm"] for row in events(ipid, f"{READS} --comm 'paged-*'")] == [
        name for name in names for _ in range(150)
    ]


@pytest.mark.long
def test_follow_misses_and_repeats_nothing(ipid, guest, steps, scratch, cpu):
    def lines(name):
        return guest.run(f"cat {scratch}/{name}").stdout.splitlines()

    def wait_for(name, text):
        eventually(lambda: any(text in line for line in lines(name)), f"{text} in {name}")

    query = f"{READS} --comm 'fol-*' {ipid.from_now()}"
    steps("name=fol-too-old send=1 name=fol-backlog send=1")
    command = f"ipictl events {query} --follow --limit 1 --json >out"
    with foreground(guest, scratch, command) as follower:
        wait_for("out", "fol-backlog")
        guest.run(f"""
            ipid-steps {cpu} name=fol-restart {"send=2 sleep=20 " * 80} & sender=$!
            systemctl reset-failed; systemctl restart ipid
            wait $sender
        """)
        eventually(lambda: len(lines("out")) == 161, "the hits around the restart")
        # The flight recorder has the whole burst, until a restart leaves only the sample.
        guest.run(f"kill -STOP {follower.pid}")
        steps("name=fol-burst send=500")
        ipid.systemctl("restart")
        guest.run(f"kill -CONT {follower.pid}")
        wait_for("stderr", "not kept")
        assert not any("Nothing was watched" in line for line in lines("stderr"))

        ipid.systemctl("stop")
        wait_for("stderr", "waiting")
        ipid.systemctl("start")
        steps("name=fol-last send=1")
        wait_for("out", "fol-last")
        wait_for("stderr", "Nothing was watched")

    rows = [json.loads(line) for line in lines("out")]
    names = [row["comm"] for row in rows]
    assert [name for name in names if name != "fol-burst"] == [
        "fol-backlog",
        *["fol-restart"] * 160,
        "fol-last",
    ]
    assert in_order(rows, "time_usec", "comm") == in_order(
        events(ipid, query)[1:], "time_usec", "comm"
    )


@pytest.mark.parametrize(("form", "heading"), [("", "TIME "), ("--csv", "time_usec,cpu,")])
@pytest.mark.usefixtures("ipid", "steps")
def test_follow_starts_from_now_and_ends_with_its_reader(guest, cpu, form, heading):
    first, second = guest.run(f"""
        ipid-steps {cpu} name=piped-old send=1
        ipictl events --follow {form} {READS} --comm 'piped-*' | {{
            head -n 1
            ipid-steps {cpu} name=piped-new send=1
            head -n 1
        }}
    """).stdout.splitlines()
    assert first.startswith(heading)
    assert "piped-new" in second


@pytest.mark.machines("6.12", "6.18", "newest", "arm64")
@pytest.mark.parametrize("first_name", ["unnamed", "main"])
def test_a_thread_that_names_another_keeps_its_own_name(ipid, steps, first_name):
    """From Linux 6.14 to 6.19 the event does not say whose name changed."""
    window = ipid.from_now()
    steps(
        f"name=main sibling={first_name} sleep=300 send=2 name-sibling=lcore send=3"
        " sibling-sends sleep=300"
    )
    assert pick(ipid.top(f"{window} {READS} --by comm"), "comm", "hits") == [
        ("lcore", 1),
        ("main", 5),
    ]
