# SPDX-License-Identifier: GPL-2.0-or-later
"""Records databases with the released daemon in a guest, and the released ipictl's answers.

Run it as: PYTHONPATH=tools:tests /usr/bin/python3 -B tests/replay/formats/record_release.py
"""

import gzip
import json
import shlex
import subprocess
import tempfile
from pathlib import Path

from support import release
from support.history import digest_views
from support.kernel import Kernel
from support.service import DATABASE, Service
from vm import qemu
from vm.machines import DEFAULT_MACHINE, MACHINES

HERE = Path(__file__).parent
RULES = "[Rule msr]\nFunction=__rdmsr*\nHits=5\n[Rule slow]\nComm=barrier\nSingle=1ns\n"
FIELDS = "cpu,kind,function,callsite,context,comm,cgroup,unit,pod,container,via,cause,victim"
FILTERS = ("--victim trader", "--unit batch.service", "--kind work", "--kind call", "--via '*'")


def at(usec):
    return f"@{usec // 10**6}.{usec % 10**6:06}"


def now(service):
    return service.ask("top --limit 1")["until_usec"]


def make_noise(guest, kernel, name):
    cpu = kernel.isolated[0]
    kernel.send("membarrier", 30, cpu=cpu, name=name, victim="trader")
    kernel.send("munmap", 10, cpu=cpu, name="unmapper")
    kernel.send("wakeup", 5, cpu=cpu, name="waker")
    guest.run(f"""
        systemd-run -q --wait --unit batch ipid-workload msr --count 12 --cpu {cpu} --name reader
        echo 1 >/proc/sys/vm/stat_refresh
    """)


def overflow(guest, cpu):
    command = f"""
        daemon=$(systemctl show --value -p MainPID ipid)
        kill -STOP $daemon
        ipid-workload membarrier --count 20000 --cpu {cpu} --name frozen
        kill -CONT $daemon
        until ipictl status; do sleep 1; done
    """
    guest.run(command, timeout=180)


def take_database(guest, service, path):
    service.systemctl("stop")
    guest.get(DATABASE, path)
    guest.run(f"test ! -s {DATABASE}-wal; rm {DATABASE}*")
    (HERE / f"{path.name}.gz").write_bytes(gzip.compress(path.read_bytes(), mtime=0))


def record_two_runs(guest, service, kernel):
    """Returns a window in each run. After the second window, events are lost."""
    windows = []
    service.add_config(RULES)
    for name in "barrier", "later":
        service.systemctl("stop")
        service.systemctl("start")
        start = now(service)
        make_noise(guest, kernel, name)
        windows.append((start, now(service)))
    overflow(guest, kernel.isolated[0])
    return windows


def record_changes_of_cost(guest, service, kernel):
    """Returns a window for each of Cost=no, yes and no. A restart does not end a span."""
    windows = []
    for cost in "no", "yes", "no":
        service.configure(f"[Daemon]\nCost={cost}\n")
        start = now(service)
        kernel.send("membarrier", 30, cpu=kernel.isolated[0], name="barrier", victim="trader")
        windows.append((start, now(service)))
    return windows


def questions(windows):
    first, second = (f"--since {at(start)} --until {at(end)}" for start, end in windows)
    hists = [f"hist --of {of}" for of in ("stolen", "delay", "gap", "time")]
    verbs = ["top", f"top --by {FIELDS} --limit 0", "why", "events --limit 40", "alerts", *hists]
    for window in "", first, second:
        for verb in *verbs, "cpus", "check --max-hits 9", "check --isolated --max-stolen 1s":
            yield f"{verb} {window} --json"
        for verb in "top", "why", "hist --of time", "events --limit 5", "check --max-hits 999":
            yield from (f"{verb} {window} {option} --json" for option in FILTERS)
    yield from (f"{verb} --csv" for verb in [*verbs, "cpus", "rules"])
    yield from ("rules --json", "status --json", "metrics", "export --format folded")
    yield "diff " + " ".join(f"{at(start)}..{at(end)}" for start, end in windows) + " --json"


def ask(build, database, question):
    command = [build / "ipictl", *shlex.split(question), "--db", database]
    done = subprocess.run(command, capture_output=True, text=True, env={"TZ": "UTC"}, check=False)
    assert done.stdout, f"{question}: {done.stderr}"
    return {"status": done.returncode, "stdout": done.stdout}


def main(work):
    build, database = release.build(), work / "1-daemon.db"
    with qemu.boot(MACHINES[DEFAULT_MACHINE]) as guest:
        service, kernel = Service(guest), Kernel(guest)
        release.install(guest)
        kernel.tune()
        windows = record_two_runs(guest, service, kernel)
        take_database(guest, service, database)
        costs = record_changes_of_cost(guest, service, kernel)
        take_database(guest, service, work / "1-cost.db")
    (HERE / "1-cost.json").write_text(json.dumps(costs) + "\n")
    expected = {
        "views": digest_views(database),
        "answers": {question: ask(build, database, question) for question in questions(windows)},
    }
    text = json.dumps(expected, indent=1).encode()
    (HERE / "1-daemon.json.gz").write_bytes(gzip.compress(text, mtime=0))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(Path(folder))
