# SPDX-License-Identifier: GPL-2.0-or-later
"""top, noise, why and diff on the databases of several hosts."""

import csv
import json
import resource
import shutil

import pytest

from support.fleet import EPOCH_S, Host, coverage_by_host, set_facts, set_name
from support.history import change
from support.service import assert_one_line_error, pick, total

SENT = "--db fleet --function ipi_mb"


@pytest.fixture
def three(store):
    """`agent` is first in all, and first on no host."""
    for n, name in enumerate("abc"):
        host = Host(n).send("agent", 10 + n).send(f"own-{name}", 20 + n).tick(5 + n, 1000 * (n + 1))
        store(host.stray(f"stray-{name}", 50_000 * (3 - n)), f"fleet/{n}.db", name, "1-2")


def test_a_hundred_hosts_have_exact_totals_and_a_damaged_one_is_named(ipictl, store):
    def few_descriptors():
        resource.setrlimit(resource.RLIMIT_NOFILE, (32, 32))

    sent = {f"trade-{n}": 1 + n * 37 % 101 for n in range(100)}
    for n, (name, count) in enumerate(sent.items()):
        path = store(Host().send("agent", 1), f"fleet/{name}/ipid.db", name)
        own_start = f"UPDATE coverage SET start_usec = start_usec - {n + 2}"
        change(path, f"PRAGMA synchronous = OFF; UPDATE buckets SET hits = {count}; {own_start}")
    answer = ipictl.json(f"top {SENT} --by host", preexec_fn=few_descriptors)
    by_hits = sorted(sent.items(), key=lambda pair: -pair[1])
    assert [(row["host"], row["hits"]) for row in answer["rows"]] == by_hits
    assert (answer["coverage"]["complete"], answer["coverage"]["notes"]) == (True, [])
    assert list(coverage_by_host(answer)) == list(sent)
    assert total(ipictl.rows(f"top {SENT} --limit 1")) == sum(sent.values())

    path.write_bytes(path.read_bytes()[:8192])
    answer = ipictl.json(f"top {SENT} --by host")
    assert total(answer["rows"]) == sum(sent.values()) - sent["trade-99"]
    assert (answer["coverage"]["complete"], answer["coverage"]["incomplete_hosts"]) == (False, 1)
    assert "fleet/trade-99/ipid.db" in coverage_by_host(answer)["trade-99"]["error"]
    summary, note = ipictl.text(f"top {SENT}").splitlines()[-2:]
    assert "100 hosts. Incomplete on 1." in summary
    assert note.startswith("  trade-99: Left out")


def test_a_limit_cuts_the_sums_and_not_their_parts(ipictl, three):
    answer = ipictl.json(f"top {SENT} --by comm --limit 1")
    keys = "comm", "hits", "hosts", "worst_host", "worst_host_hits", "tid"
    assert pick(answer["rows"], *keys) == [("agent", 33, 3, "c", 12, None)]
    assert answer["truncated"]
    rows = ipictl.rows(f"top {SENT} --by comm,host --sort +hits --limit 2")
    assert [list(row)[:3] for row in rows] == [["comm", "host", "hits"]] * 2
    assert [(row["host"], row["hits"]) for row in rows] == [("a", 10), ("b", 11)]


def test_a_limit_holds_over_more_rows_than_are_kept(ipictl, store):
    for n in range(3):
        host = Host(n).send("most", 5 - n)
        for sender in range(700):
            host.send(f"s{sender}", 1)
        store(host, f"fleet/{n}.db")
    rows = ipictl.rows(f"top {SENT} --by host,comm --limit 3")
    assert [(row["host"], row["hits"]) for row in rows] == [("0", 5), ("1", 4), ("2", 3)]
    assert len(ipictl.rows(f"top {SENT} --by host,comm")) == 3 * 701


def test_times_add_up_and_the_longest_is_the_longest(ipictl, three):
    (row,) = ipictl.rows("top --db fleet --kind tick --by kind")
    assert (row["hits"], row["interrupts"]) == (18, 18)
    assert (row["stolen_ns"], row["max_ns"]) == (5 * 1000 + 6 * 2000 + 7 * 3000, 3000)
    alone = [ipictl.rows(f"top --db fleet/{n}.db --kind tick")[0] for n in range(3)]
    assert row["first_usec"] == min(each["first_usec"] for each in alone)
    assert row["last_usec"] == max(each["last_usec"] for each in alone)


def test_a_time_that_only_some_hosts_measured_is_said_to_be_low(ipictl, three):
    change(ipictl.folder / "fleet/0.db", "UPDATE local_buckets SET stolen_ns = NULL, max_ns = NULL")
    for verb in "top", "why":
        answer = ipictl.json(f"{verb} --db fleet --kind tick")
        assert total(answer["rows"], "stolen_ns") == 6 * 2000 + 7 * 3000
        assert any("only some hosts" in note for note in answer["coverage"]["notes"])
    assert ipictl.rows("top --db fleet --kind tick --by host")[-1]["stolen_ns"] is None


def test_the_ids_of_two_hosts_never_merge(ipictl, three):
    rows = ipictl.rows(f"top {SENT} --comm agent --by tid")
    assert pick(rows, "host", "hits") == [("a", 10), ("b", 11), ("c", 12)]
    assert len({row["tid"] for row in rows}) == 1


@pytest.mark.parametrize("question", ["top", "top --by stack", "why --all", "noise"])
def test_a_fleet_of_one_has_the_rows_of_its_file(ipictl, full_db, question):
    alone = ipictl.json(f"{question} --db {full_db}")
    merged = ipictl.json(f"{question} --db {full_db} --host db")
    assert "hosts" not in alone["coverage"]
    rows = [{key: row[key] for key in alone["rows"][0]} for row in merged["rows"]]
    assert rows == alone["rows"]
    assert merged["coverage"]["observed_usec"] == alone["coverage"]["observed_usec"]


def test_hosts_are_chosen_and_ignored_by_name(ipictl, three):
    def hosts(options):
        return sorted(row["host"] for row in ipictl.rows(f"top {SENT} --by host {options}"))

    assert hosts("--host a --host 'c*'") == hosts("--ignore-host b") == ["a", "c"]
    assert ipictl.json("top --db fleet --ignore-host a,b")["coverage"]["ignored_hosts"] == 2
    assert "'bb' matches no host" in ipictl.json("top --db fleet --host a,bb")["unmatchable"]
    assert_one_line_error(ipictl.run("top --db fleet --host x"), "matches no host", status=2)
    assert_one_line_error(ipictl.run("top --db fleet --ignore-host '*'"), "every host", status=2)


def test_a_filter_is_a_slip_only_if_it_is_one_on_every_host(ipictl, three, store):
    assert "did you mean agent?" in ipictl.json("top --db fleet --comm Agent")["unmatchable"]
    store(Host(3).send("Agent", 1), "fleet/3.db")
    answer = ipictl.json("top --db fleet --comm Agent")
    assert (total(answer["rows"]), answer["coverage"]["notes"][1:]) == (1, [])
    assert "unmatchable" not in answer


def test_each_host_has_its_own_cpus(ipictl, store):
    store(Host(0).send("agent", 1, cpu=1).send("agent", 2, cpu=7), "fleet/big.db", isolated="7")
    store(Host(1).send("agent", 4, cpu=1).send("agent", 8, cpu=0), "fleet/small.db", isolated="1")

    def ask(options):
        answer = ipictl.json(f"top {SENT} --by host {options}")
        return pick(answer["rows"], "host", "hits"), answer["coverage"]["complete"]

    assert ask("--isolated") == ([("big", 2), ("small", 4)], True)
    assert ask("--cpu 1-9") == ([("big", 3), ("small", 4)], True)
    assert ask("--cpu 7") == ([("big", 2)], True)
    assert_one_line_error(ipictl.run("top --db fleet --cpu 8"), "no host has", status=2)
    store(Host(2).send("agent", 16), "fleet/untuned.db")
    assert ask("--isolated") == ([("big", 2), ("small", 4)], False)
    assert "untuned: No CPU was isolated" in ipictl.text("top --db fleet --isolated")


def test_the_default_window_is_each_files_own(ipictl, store):
    store(Host(0).send("agent", 1).wait(100).send("agent", 2), "fleet/long.db")
    store(Host(1).send("agent", 4).wait(10).send("agent", 8), "fleet/short.db")
    answer = ipictl.json(f"top {SENT}")
    assert (total(answer["rows"]), answer["coverage"]["complete"]) == (15, True)
    assert answer["coverage"]["observed_usec"] // 10**6 == 110
    assert "those of short only 10 s" in answer["coverage"]["notes"][0]
    answer = ipictl.json(f"top {SENT} --since @{EPOCH_S + 105} --until @{EPOCH_S + 150}")
    assert total(answer["rows"]) == 8
    hosts = coverage_by_host(answer)
    assert (hosts["long"]["complete"], hosts["short"]["complete"]) == (True, False)


def test_a_host_with_no_records_is_incomplete_and_leaves_the_window_alone(ipictl, three):
    change(ipictl.folder / "fleet/0.db", "DELETE FROM coverage; DELETE FROM buckets")
    answer = ipictl.json("top --db fleet")
    assert answer["since_usec"] // 10**6 == EPOCH_S + 100
    assert answer["coverage"]["notes"] == ["a: Nothing has been watched yet."]
    assert not answer["coverage"]["complete"]


def test_a_loss_is_its_own_hosts(ipictl, three):
    ipictl.text("export --from captures/lost.dat --output fleet/lossy.db")
    lost = ipictl.json("top --db fleet/lossy.db")["coverage"]["lost_events"]
    answer = ipictl.json("top --db fleet")
    assert answer["coverage"]["lost_events"] == lost > 0
    assert pick(answer["coverage"]["hosts"], "host", "complete", "lost_events") == [
        *((name, True, 0) for name in "abc"),
        ("lossy", False, lost),
    ]
    result = ipictl.run("top --db fleet --by host --csv")
    assert [row["host"] for row in csv.DictReader(result.stdout.splitlines())][1:] == list("cba")
    assert result.stderr.startswith("ipictl: incomplete: lossy: At least")


def test_noise_has_a_row_for_each_cpu_or_for_each_host(ipictl, three):
    rows = ipictl.rows("noise --db fleet --cpu 1-2")
    assert [(row["host"], row["cpu"]) for row in rows] == [(h, c) for h in "abc" for c in (1, 2)]
    assert rows == ipictl.rows("noise --db fleet --cpu 1-2 --by host,cpu")
    rows = ipictl.rows("noise --db fleet --isolated --by host")
    assert [(row["host"], row["cpus"], row["stolen_ns"], row["max_ns"]) for row in rows] == [
        ("a", "1-2", 155_000, 150_000),
        ("b", "1-2", 112_000, 100_000),
        ("c", "1-2", 71_000, 50_000),
    ]
    for n, row in enumerate(rows):
        assert (row["worst_cpu"], row["mostly"]["comm"]) == (2, f"stray-{row['host']}")
        hits = {kind: each["hits"] for kind, each in row["kinds"].items()}
        assert (hits["call"], hits["tick"], hits["nmi"]) == (30 + 2 * n, 5 + n, None)
    table = ipictl.text("noise --db fleet --isolated --by host")
    assert table.startswith("HOST  CPUS  INTERRUPTS")
    assert "`ipictl why --all --host a --cpu 2 --db fleet`" in table


def test_why_finds_the_sender_that_leads_on_no_host(ipictl, store):
    for n in range(3):
        host = Host(n).send("agent", 4)
        for sender in range(5):
            host.send(f"own-{n}-{sender}", 5 + n)
        store(host.wait(1).tick(1), f"fleet/{n}.db")
    answer = ipictl.json(f"why {SENT}")
    (row,) = answer["rows"]
    assert (row["cause"], row["hits"], row["hosts"]) == ("membarrier", 102, 3)
    assert [(s["comm"], s["hits"], s["hosts"]) for s in row["senders"]][:2] == [
        ("agent", 12, 3),
        ("own-2-0", 7, 1),
    ]
    assert (row["worst_host"], row["chain"].split()[0]) == ("2", "own-2-0")
    assert row["rate"] == pytest.approx(102e6 / answer["coverage"]["observed_usec"], rel=1e-5)
    text = ipictl.text(f"why {SENT}")
    assert "agent: 12 hits on 3 hosts" in text
    assert "2, with 39 hits" in text
    rows = ipictl.rows(f"why {SENT} --by host")
    assert [row.pop("host") for row in rows] == ["2", "1", "0"]
    assert rows[0] == ipictl.rows("why --db fleet/2.db --function ipi_mb")[0]


def test_why_takes_the_pods_of_a_daemon_set_for_one_sender(ipictl, store):
    for n in range(2):
        change(
            store(Host(n).send("agent", 4), f"fleet/{n}.db"),
            f"INSERT INTO names VALUES (9001, 'metrics'), (9002, 'agent-{n}'), (9003, '{n}.scope');"
            "UPDATE senders SET namespace = 9001, pod_name = 9002, unit = 9003",
        )
    assert "agent in namespace metrics: 8 hits on 2 hosts" in ipictl.text(f"why {SENT}")


def test_a_period_is_the_fleets_only_if_every_host_has_it(ipictl, store):
    for n, gap_ms in enumerate((300, 300, 700)):
        store(Host(n).send("agent", 10, gap_ns=gap_ms * 10**6), f"fleet/{n}.db")
    assert ipictl.rows(f"why {SENT} --ignore-host 2")[0]["period_ns"] == 300 * 10**6
    assert ipictl.rows(f"why {SENT}")[0]["period_ns"] is None


def test_waiting_work_names_its_host(ipictl, three):
    item = {"time_usec": 1, "cpu": 2, "function": "vmstat_update"}
    for n in 0, 2:
        waiting = json.dumps({"time_usec": 2, "items": [item]})
        set_facts(ipictl.folder / f"fleet/{n}.db", waiting=waiting)
    assert pick(ipictl.json("why --db fleet")["waiting"], "host", "cpu") == [("a", 2), ("c", 2)]
    assert "Still waiting on CPU 2 of c" in ipictl.text("why --db fleet")


def test_diff_rates_each_host_by_its_own_time(ipictl, store):
    def host(n, seconds, **senders):
        made = Host(n)
        for comm, count in senders.items():
            made.send(comm, count, gap_ns=0)
        return made.wait(seconds).send("last", 1, gap_ns=0)

    store(host(0, 10, agent=10), "old/a.db")
    store(host(1, 100, agent=100), "old/b.db")
    store(host(2, 10, agent=5), "old/retired.db")
    store(host(3, 100, agent=100), "new/a.db")
    store(host(4, 10, agent=99, rollout=3), "new/b.db")
    answer = ipictl.json("diff old new --by host,comm --comm agent,rollout")
    assert pick(answer["rows"], "host", "comm", "change", "before_hits", "after_hits") == [
        ("a", "agent", "same", 10, 100),
        ("b", "agent", "grown", 100, 99),
        ("b", "rollout", "new", 0, 3),
        ("retired", "agent", "unknown", 5, None),
    ]
    assert answer["rows"][0]["after_rate"] == pytest.approx(9.9, rel=1e-3)
    assert answer["rows"][-1]["after_rate"] is None
    assert answer["coverage"]["one_sided_hosts"] == 1
    assert list(coverage_by_host(answer["after"])) == ["a", "b"]
    (row,) = ipictl.rows("diff old new --comm agent")
    rates = (row["before_rate"], row["after_rate"])
    assert rates == pytest.approx((115 / 120, 199 / 110), rel=1e-3)
    assert "retired: Watched on only one side" in ipictl.text("diff old new --by host")


def test_diff_splits_a_fleet_at_a_rollout(ipictl, store):
    for n in range(2):
        host = Host(n).wait(2).send("agent", 5).wait(10).send("agent", 5).send("rollout", 7 * n)
        store(host.wait(10).tick(1), f"fleet/{n}.db")
    window = f"@{EPOCH_S + 110} --until @{EPOCH_S + 119}"
    answer = ipictl.json(f"diff {SENT} {window} --by host,comm")
    assert pick(answer["rows"], "host", "comm", "change", "after_hits") == [
        ("0", "agent", "same", 5),
        ("1", "agent", "same", 5),
        ("1", "rollout", "new", 7),
    ]
    assert (answer["coverage"]["complete"], answer["coverage"]["notes"]) == (True, [])


def test_a_hosts_name_is_other_peoples_text(ipictl, three):
    set_name(ipictl.folder / "fleet/0.db", "=a\x1b[31m b")
    shutil.move(ipictl.folder / "fleet/1.db", ipictl.folder / "fleet/two\nlines.db")
    (ipictl.folder / "fleet/bad\x1b.db").write_text("no")
    for options in "", "--csv", "--json":
        result = ipictl.run(f"top --db fleet --by host {options}")
        assert result.status == 0
        assert "\x1b" not in result.stdout + result.stderr
        assert "\\u001b" not in result.stdout
    rows = ipictl.rows(f"top {SENT} --by host --host '=a\\x1b[31m b'")
    assert pick(rows, "host", "hits") == [("=a\\x1b[31m b", 30)]


@pytest.mark.parametrize(
    ("arguments", "words", "status"),
    [
        ("events --db fleet/0.db --db fleet/1.db", "events reads one database", 2),
        ("check --max-hits 0 --db fleet/0.db --db fleet/1.db", "only top, noise, why and diff", 3),
        ("hist --db fleet", "fleet is a folder", 1),
        ("events --db fleet/0.db --host a", "does not take --host", 2),
        ("check --max-hits 0 --db fleet/0.db --by host", "does not take --by host", 3),
        ("why --db fleet --by host,comm", "why does not take --by", 2),
        ("noise --db fleet --by cpu", "noise does not take --by", 2),
        ("top --by host", "give --db", 2),
        ("top --from captures/full.dat --host a", "give --db", 2),
        ("diff fleet captures/full.dat --by host", "give --db", 2),
        ("top --db fleet/0.db fleet/1.db", "repeat --db", 2),
        ("top --db fleet --sort host", "not a column", 2),
        ("top --db fleet --cpu x", "not a CPU list", 2),
        ("top --db fleet --since 1h --until 2h", "ends", 2),
    ],
)
def test_refusals(ipictl, three, arguments, words, status):
    assert_one_line_error(ipictl.run(arguments), words, status=status)


@pytest.mark.parametrize("partly_watched", ["a", "b"])
def test_one_host_is_enough_to_hide_a_virtual_cpu(ipictl, store, partly_watched):
    paths = {name: store(Host(n).tick(1), f"fleet/{name}.db") for n, name in enumerate("ab")}
    question = "top --db fleet --vm web1"
    assert "vcpus_may_be_elsewhere" not in ipictl.json(question)["coverage"]

    change(paths[partly_watched], "UPDATE coverage SET watched = '2'")
    assert ipictl.json(question)["coverage"]["vcpus_may_be_elsewhere"]
