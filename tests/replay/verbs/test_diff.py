# SPDX-License-Identifier: GPL-2.0-or-later
"""`ipictl diff` between files and windows."""

import csv
import io

import pytest

from support.service import assert_one_line_error, pick, total

BASIC = "captures/instance-v6.dat"
COUNTS = ("change", "before_hits", "after_hits")


def seconds(side):
    return (side["until_usec"] - side["since_usec"]) / 1e6


def test_a_capture_beside_a_database(ipictl, full_db):
    functions = "--function 'ipi_mb,refresh_vm_stats,__rdmsr*' --comm 'barrier,refresher,=1+1'"
    answer = ipictl.json(f"diff {BASIC} {full_db} {functions} --by function")
    rows = {row["function"]: row for row in answer["rows"]}
    barrier = rows.pop("ipi_mb")

    assert pick(rows.values(), *COUNTS) == [("new", 0, 5), ("new", 0, 12)]
    assert (barrier["before_hits"], barrier["after_hits"]) == (20, 50)
    before, after = 20 / seconds(answer["before"]), 50 / seconds(answer["after"])
    assert (barrier["before_rate"], barrier["after_rate"]) == pytest.approx((before, after), 1e-4)
    assert barrier["before_stolen_rate"] is None
    assert barrier["after_stolen_rate"] > 0
    assert answer["coverage"]["complete"]

    back = ipictl.rows(f"diff {full_db} {BASIC} {functions} --by function")
    (mirrored,) = (row["change"] for row in back if row["function"] == "ipi_mb")
    assert (barrier["change"], mirrored) == (
        ("grown", "shrunk") if after > before else ("shrunk", "grown")
    )
    assert [row["change"] for row in back].count("gone") == 2


def test_a_file_is_the_same_as_itself(ipictl, full_db):
    rows = ipictl.rows(f"diff {full_db} captures/full.dat")
    assert {row["change"] for row in rows} == {"same"}


@pytest.mark.parametrize("form", ["..{0} {0}..", "--since @0 {0}"])
def test_windows_that_meet_share_no_hit(ipictl, full_db, form):
    """The edge lies inside a stored second, and inside the 50 hits."""
    times = [row["time_usec"] for row in ipictl.rows(f"events --db {full_db} --function ipi_mb")]
    answer = ipictl.json(f"diff --db {full_db} {form.format(f'@{times[25] / 1e6:.6f}')}")
    everything = total(ipictl.rows(f"top --db {full_db}"))

    assert answer["before"]["until_usec"] == answer["after"]["since_usec"]
    assert total(answer["rows"], "before_hits") + total(answer["rows"], "after_hits") == everything


def test_an_incomplete_side_shows_in_every_form(ipictl):
    command = f"diff {BASIC} captures/lost.dat"
    coverage = ipictl.json(command)["coverage"]
    assert not coverage["complete"]
    assert coverage["notes"][0].startswith("After: ")
    *_, before, after = ipictl.text(command).splitlines()
    assert "nothing lost" in before
    assert "Incomplete" in after
    result = ipictl.run(f"{command} --csv")
    assert "incomplete" in result.stderr
    assert next(csv.DictReader(io.StringIO(result.stdout)))["comm"] == "flood"


def test_sort_and_limit(ipictl, full_db):
    answer = ipictl.json(
        f"diff {BASIC} {full_db} --function '__rdmsr*' --by comm --sort after_hits --limit 1"
    )
    assert pick(answer["rows"], "comm", "before_hits", "after_hits") == [("msr-reader", 10, 40)]
    assert answer["truncated"]


@pytest.mark.parametrize(
    ("arguments", "word", "status"),
    [
        ("", "two files", 2),
        ("a b c", "third", 2),
        (f"{BASIC} missing.dat", "missing.dat", 2),
        ("1h..", "two files", 2),
        (f"{BASIC} {BASIC} --sort pid", "after_rate", 2),
        ("--from captures/full.dat @447.3..@447.4 @447.5..@447.6", "one stored bucket", 1),
        (f"--from {BASIC} @1..@2 @2..", "before: no time was watched", 1),
    ],
)
def test_errors(ipictl, arguments, word, status):
    assert_one_line_error(ipictl.run(f"diff {arguments}"), word, status=status)
