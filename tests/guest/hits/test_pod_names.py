# SPDX-License-Identifier: GPL-2.0-or-later
"""The names of pods, from folders as the kubelet makes them."""

import uuid

import pytest

from support.service import pick, total

pytestmark = pytest.mark.sources("bpf", "tracefs")


class Pod:
    def __init__(self, namespace, name, container):
        uid, container_id = str(uuid.uuid4()), uuid.uuid4().hex * 2
        self.slice = f"/sys/fs/cgroup/kubepods.slice/kubepods-pod{uid.replace('-', '_')}.slice"
        self.scope = f"{self.slice}/crio-{container_id}.scope"
        self.folder = f"/var/log/pods/{namespace}_{name}_{uid}"
        self.link = f"/var/log/containers/{name}_{namespace}_{container}-{container_id}.log"
        self.make_files = f"mkdir -p {self.folder} /var/log/containers; ln -s 0.log {self.link}"
        self.remove_files = f"rm -rf {self.folder} {self.link}"

    def run(self, command):
        return f"mkdir -p {self.scope}; (echo 0 >{self.scope}/cgroup.procs; exec {command})"


@pytest.fixture
def victim(guest, cpu):
    pod = Pod("radio", "du-0", "l1")
    pid = guest.run(f"{pod.make_files}; {pod.run(f'ipid-workload spin --cpu {cpu}')}").stdout
    yield
    guest.run(f"kill -KILL {pid}")
    guest.run(pod.remove_files)


def reads(cpu, name):
    return f"ipid-workload msr --count 3 --cpu {cpu} --name {name}"


@pytest.mark.usefixtures("victim")
def test_a_pod_that_is_gone_has_its_names_and_so_has_its_victim(ipid, guest, cpu):
    """The daemon is stopped for all of the pod's life."""
    ipid.configure("[Rule pods]\nNamespace=metrics\nVictimPodName=du-*\nHits=3\nRoutine=yes\n")
    pod = Pod("metrics", "node-agent-7d9c5b6f48-x2k4p", "agent")
    daemon = ipid.property("MainPID")
    since = ipid.from_now()

    guest.run(f"""
        kill -STOP {daemon}
        {pod.make_files}; {pod.run(reads(cpu, "pod-reader"))}; {pod.remove_files}
        kill -CONT {daemon}
    """)

    keys = ("namespace", "pod_name", "container_name", "victim_namespace", "victim_pod_name")
    answer = ipid.ask(f"top --namespace metrics --cause msr-read --by {','.join(keys)} {since}")
    assert pick(answer["rows"], *keys, "hits") == [
        ("metrics", "node-agent-7d9c5b6f48-x2k4p", "agent", "radio", "du-0", 3)
    ]
    assert answer["coverage"]["complete"], answer
    assert "metrics/node-agent-7d9c5b6f48-x2k4p" in guest.run(f"ipictl top {since}").stdout
    alert = ipid.ask(f"alerts --rule pods {since}")["rows"][0]
    assert "metrics/node-agent-7d9c5b6f48-x2k4p hit radio/du-0" in alert["message"]
    hits = total(ipid.top(f"--all --cpu {cpu} --namespace metrics {since}"))
    labels = f'cpu="{cpu}",namespace="metrics",workload="node-agent"'
    assert (
        f"ipid_pod_interruptions_total{{{labels}}} {hits}\n" in guest.run("ipictl metrics").stdout
    )


@pytest.mark.long
@pytest.mark.usefixtures("victim")
def test_a_link_that_comes_after_the_hit_is_waited_for(ipid, guest, cpu):
    pod = Pod("batch", "late", "job")
    since = ipid.from_now()

    guest.run(f"mkdir {pod.folder}; {pod.run(reads(cpu, 'pod-late'))}; sleep 0.3; {pod.make_files}")

    rows = ipid.top(f"--comm pod-late --cause msr-read --by container_name {since}")
    assert pick(rows, "container_name", "hits") == [("job", 3)]


@pytest.mark.long
@pytest.mark.usefixtures("victim")
def test_a_pod_with_no_files_makes_a_filter_on_names_incomplete(ipid, guest, cpu):
    since = ipid.from_now()

    guest.run(Pod("batch", "hidden", "job").run(reads(cpu, "pod-hidden")))

    answer = ipid.ask(f"top --namespace batch --pod-name hidden {since}")
    assert (answer["rows"], answer["coverage"]["complete"]) == ([], False)
    assert "did not name each pod" in " ".join(answer["coverage"]["notes"])
    assert ipid.ask(f"top --comm pod-hidden {since}")["coverage"]["complete"]
