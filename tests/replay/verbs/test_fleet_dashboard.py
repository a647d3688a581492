# SPDX-License-Identifier: GPL-2.0-or-later
"""The dashboard's fleet view and its rules, evaluated by promtool on hours of made-up samples."""

import json
import subprocess

import pytest

from measures.prometheus import SHIPPED, dashboard_queries, programs

pytestmark = pytest.mark.slow

# Samples are a minute apart. The rollout is at minute 60, and the dashboard is read at 120.
ALWAYS, NEW_HOST = "{}x120", "_x90 {}x30"
STEADY, FROM_ROLLOUT = "0+60x120", "_x70 5+60x50"


def host(name, senders, *, up=ALWAYS, seconds=(0, 0), ipis=0, long_hits=0, lost=0):
    """CPUs 2 and 3 are isolated, and CPU 0, which is not, is always the noisiest."""
    series = {"ipid_up{}": up.format(1), "ipid_lost_events_total{}": up.format(f"0+{lost}")}
    for cpu, each_minute in zip((0, 2, 3), (30, *seconds), strict=True):
        values = {
            "cpu_isolated": int(cpu > 0),
            "cpu_interruptions_total": "0+60",
            "cpu_interrupted_seconds_total": f"0+{each_minute}",
            "cpu_ipis_total": f"0+{ipis if cpu else 9000}",
            "interruption_duration_seconds_count": f"0+{long_hits if cpu else 9000}",
        }
        series |= {f'ipid_{k}{{cpu="{cpu}",}}': up.format(v) for k, v in values.items()}
        series[f'ipid_interruption_duration_seconds_bucket{{cpu="{cpu}",le="2e-05",}}'] = up.format(
            0
        )
    for (cpu, cause), values in senders.items():
        series[f'ipid_interruptions_total{{cpu="{cpu}",kind="call",cause="{cause}",}}'] = values
    return [
        {"series": key.replace("}", f'instance="{name}"}}'), "values": values}
        for key, values in series.items()
    ]


FLEET = [
    *host("a", {(2, "old"): STEADY, (2, "new"): FROM_ROLLOUT, (3, "new"): FROM_ROLLOUT}, ipis=2),
    *host(
        "b",
        {(2, "old"): FROM_ROLLOUT, (2, "new"): FROM_ROLLOUT, (0, "housekeeping"): FROM_ROLLOUT},
        seconds=(15, 7.5),
        lost=1,
    ),
    # A cause that was quiet for the time before is new, and ipid's own start never is.
    *host("c", {(2, "back"): "9x80 10x40", (2, "ipid-start"): "_x70 3x50"}, long_hits=1),
    *host("joined", {(2, "old"): "_x90 0+60x30"}, up=NEW_HOST),
]
ANSWERS = {
    "Worst hosts: time taken from one isolated CPU, each second": {'instance="b"': 0.25},
    "Worst hosts: IPIs to isolated CPUs, 5 min": {'instance="a"': 20},
    "Worst hosts: interruptions over 20 us, 5 min": {'instance="c"': 10},
    "Hosts that lost events, 5 min": {'instance="b"': 5},
    "Causes new to the fleet since the rollout": {'cause="new"': 2, 'cause="back"': 1},
    "Causes new to a host since the rollout": {
        'cause="new"': 2,
        'cause="old"': 1,
        'cause="back"': 1,
    },
    "Hosts that each cause hits": {'cause="old"': 3, 'cause="new"': 2},
}


def test_it_names_the_worst_hosts_and_the_causes_that_are_new(tmp_path):
    queries = dict(dashboard_queries(__rate_interval="4m", rollout="1h", baseline="50m"))
    cases = [
        {
            "expr": queries[title],
            "eval_time": "120m",
            "exp_samples": [{"labels": f"{{{k}}}", "value": v} for k, v in answer.items()],
        }
        for title, answer in ANSWERS.items()
    ]
    # With nothing from before the rollout, no cause is known to be new.
    too_early = dashboard_queries(__rate_interval="4m", rollout="3h")
    cases += [{"expr": expr, "eval_time": "120m"} for title, expr in too_early if " new " in title]
    suite = {
        "rule_files": [str(SHIPPED / "ipid.rules.yml")],
        "group_eval_order": ["ipid-senders-interruptions", "ipid-noise", "ipid-fleet"],
        "tests": [{"interval": "1m", "input_series": FLEET, "promql_expr_test": cases}],
    }
    (tmp_path / "suite.yml").write_text(json.dumps(suite))
    subprocess.run([programs() / "promtool", "test", "rules", tmp_path / "suite.yml"], check=True)
