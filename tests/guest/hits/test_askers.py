# SPDX-License-Identifier: GPL-2.0-or-later
"""Neither a kernel thread that acts for a task, nor the writer of a trace, is the sender."""

import pytest

from support import needs
from support.kernel import INSTANCES
from support.service import pick, total

pytestmark = pytest.mark.sources("bpf", "tracefs")


@pytest.fixture
def named(guest, scratch):
    """A program under another name."""

    def copy(program, name):
        guest.run(f"cp $(command -v {program}) {scratch}/{name}")
        return f"{scratch}/{name}"

    return copy


@pytest.mark.long
def test_an_unmount_is_behind_its_expedited_grace_period(ipid, kernel, guest, named, scratch, cpu):
    kernel.let_rcu_threads_run()
    kernel.spin(cpu, in_kernel=True, fifo=False)
    unmount, window = named("umount", "unmounter"), ipid.from_now()
    guest.run(
        f"""
        normal=$(cat /sys/kernel/rcu_normal); echo 0 >/sys/kernel/rcu_normal; mkdir {scratch}/m
        for i in $(seq 10); do mount -t tmpfs none {scratch}/m; {unmount} {scratch}/m; done
        echo $normal >/sys/kernel/rcu_normal
    """,
        timeout=200,
    )
    kernel.stop_spinners()

    rows = ipid.top(f"{window} --cpu {cpu} --function rcu_exp_handler --by comm")
    assert [row["comm"] for row in rows] == ["unmounter"]


@needs.X86
@pytest.mark.parametrize("whom", ["itself", pytest.param("another", marks=pytest.mark.long)])
def test_a_change_of_affinity_is_blamed_on_who_made_it(
    ipid, kernel, guest, named, source, cpu, whom
):
    mover = named("taskset", f"moves-{whom}")
    kernel.spin(cpu, fifo=False)
    other = kernel.spin(1, fifo=False) if whom == "another" else None
    window = f"{ipid.from_now()} --cpu {cpu} --cause task-migration"
    move = f"taskset -c 0 {mover} -pc {cpu} {other}; taskset -c 0 {mover} -pc 1 {other}"
    guest.run(f"for i in $(seq 5); do {move if other else f'{mover} -c {cpu} true'}; done")

    senders = {row["comm"] for row in ipid.top(f"{window} --by comm")}
    if source == "bpf":
        # The same process goes on as `true`.
        assert senders - {"true"} == {f"moves-{whom}"}
        assert total(ipid.top(f"{window} --via migration_cpu_stop")) >= 5
    else:
        (row,) = ipid.ask(f"why {window} --comm 'migration/*'")["rows"]
        assert row["chain"].startswith("an unknown asker")


@pytest.mark.long
@needs.X86
@pytest.mark.skip_on("newest", reason="/proc/interrupts shows no IPI for such a wake-up there")
@pytest.mark.parametrize("waits_in", ["read", "poll"])
def test_a_trace_reader_is_behind_its_wakeups(ipid, guest, named, source, cpu, waits_in):
    folder, name = f"{INSTANCES}/other", f"reads-by-{waits_in}"
    polls = "import os, select\nwhile select.select([0], [], []): os.read(0, 4096)"
    reader = named("cat", name) if waits_in == "read" else f"{named('python3', name)} -c '{polls}'"
    window = ipid.from_now()
    guest.run(f"""
        mkdir {folder}; echo 0 >{folder}/buffer_percent
        {reader} <{folder}/trace_pipe >/dev/null & sleep 2
        for i in $(seq 6); do
            taskset -c {cpu} sh -c 'echo hello >{folder}/trace_marker'; sleep 0.3
        done
        kill $!; wait || true; rmdir {folder}
    """)

    rows = ipid.top(f"{window} --cpu {cpu} --function rb_wake_up_waiters --by comm")
    assert pick(rows, "comm", "hits") == [(name if source == "bpf" else None, 6)]
