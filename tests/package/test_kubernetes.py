# SPDX-License-Identifier: GPL-2.0-or-later
"""The life of the DaemonSet on one node. Each test starts where the one before ended."""

import json
import re
import shlex
from contextlib import contextmanager

import pytest

from support.cluster import API_IN_GUEST, NODE, SECONDS, TOOLS_IMAGE, running_cluster
from support.service import DATABASE, pick, since, total
from support.waiting import eventually
from vm import paths

pytestmark = pytest.mark.long

MANIFESTS = paths.TOP / "packaging/kubernetes"
EXCLUSIVE_CPU = 2
READS = "--function __rdmsr_safe_on_cpu"
NAMES = ("namespace", "pod_name", "container_name", "victim_namespace", "victim_pod_name")
QUERY = """
import sys, urllib.parse, urllib.request
query = urllib.parse.urlencode({"query": sys.argv[1]})
print(urllib.request.urlopen(f"http://127.0.0.1:9090/api/v1/query?{query}").read().decode())
"""


@pytest.fixture(scope="module")
def cluster(image, tmp_path_factory):
    with running_cluster(tmp_path_factory.mktemp("cluster"), image) as running:
        yield running


@pytest.fixture(scope="module")
def guest(cluster):
    return cluster.guest


def ipictl(cluster, arguments):
    return cluster.kubectl(f"exec -n ipid daemonset/ipid -- ipictl {arguments}")


def ask(cluster, arguments):
    return json.loads(ipictl(cluster, f"{arguments} --json"))


def log(cluster):
    return cluster.kubectl("logs -n ipid daemonset/ipid")


def await_daemon(cluster):
    cluster.kubectl(f"rollout status -n ipid daemonset/ipid --timeout={SECONDS}s")
    eventually(lambda: "Watching" in log(cluster), "the daemon's start", SECONDS)


@contextmanager
def between_two_pods(cluster):
    """A node selector holds the new pod back."""
    on_nodes = {"spec": {"template": {"spec": {"nodeSelector": {"ipid": "on"}}}}}
    cluster.kubectl(f"label node {NODE} ipid=off --overwrite")
    cluster.kubectl(f"patch -n ipid daemonset/ipid -p '{json.dumps(on_nodes)}'")
    eventually(lambda: not cluster.kubectl("get -n ipid pods -o name"), "the pod's end", SECONDS)
    assert cluster.guest.run("pgrep -x ipid", check=False).stdout == ""
    yield
    cluster.kubectl(f"label node {NODE} ipid=on --overwrite")
    cluster.wait("-n ipid daemonset/ipid", "jsonpath={.status.numberReady}=1")
    await_daemon(cluster)


def start_pod(cluster, namespace, name, container):
    cluster.kubectl(f"create namespace {namespace}")
    cluster.wait(f"-n {namespace} serviceaccount/default", "create")
    spec = {
        "automountServiceAccountToken": False,
        "terminationGracePeriodSeconds": 1,
        "containers": [{"image": TOOLS_IMAGE, **container}],
    }
    pod = {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": name}, "spec": spec}
    cluster.kubectl(f"create -n {namespace} -f -", feed=json.dumps(pod))
    cluster.wait(f"-n {namespace} pod/{name}", "condition=Ready")


def reading(count, name):
    return f"ipid-workload msr --cpu {EXCLUSIVE_CPU} --count {count} --name {name}"


def start_prometheus(cluster):
    """It finds the pods through the API, with the job that the operator makes of a PodMonitor."""
    as_json = f"patch --local -f {MANIFESTS}/podmonitor.yaml --type merge -p {{}} -o json"
    monitor = json.loads(cluster.kubectl(as_json))
    (endpoint,) = monitor["spec"]["podMetricsEndpoints"]
    meta = "__meta_kubernetes_"
    kept = {f"{meta}pod_container_port_name": endpoint["port"]}
    for label, value in monitor["spec"]["selector"]["matchLabels"].items():
        kept[f"{meta}pod_label_{re.sub('[./]', '_', label)}"] = value
    copied = {"namespace": "namespace", "pod": "pod_name", "container": "pod_container_name"}
    steps = [{"action": "keep", "source_labels": [k], "regex": v} for k, v in kept.items()]
    steps += [{"source_labels": [meta + v], "target_label": k} for k, v in copied.items()]
    for step in endpoint["relabelings"]:
        steps.append({re.sub("[A-Z]", r"_\g<0>", key).lower(): step[key] for key in step})
    discovery = {
        "role": "pod",
        "api_server": f"https://{API_IN_GUEST}",
        "namespaces": {"names": [monitor["metadata"]["namespace"]]},
        "authorization": {"credentials": cluster.token},
        "tls_config": {"insecure_skip_verify": True},
    }
    job = {"job_name": "pods", "kubernetes_sd_configs": [discovery], "relabel_configs": steps}
    config = {"global": {"scrape_interval": "10s"}, "scrape_configs": [job]}
    cluster.guest.write("/root/prometheus.yml", json.dumps(config))
    cluster.guest.put(cluster.programs / "prometheus", "/root/prometheus")
    cluster.guest.run(
        "systemd-run --unit prometheus /root/prometheus --config.file /root/prometheus.yml "
        "--storage.tsdb.path /root/data --web.listen-address 127.0.0.1:9090"
    )


def series(guest, query):
    done = guest.run(shlex.join(["python3", "-c", QUERY, query]), check=False)
    return json.loads(done.stdout)["data"]["result"] if done.status == 0 else []


def test_the_pod_answers_for_the_node(cluster, guest):
    # The start of a pod uses up the built-in rule's alerts for a while.
    (cluster.folder / "site.conf").write_text("[Rule reads]\nCause=msr-read\nHits=1\n")
    cluster.kubectl("create namespace ipid --save-config")
    cluster.kubectl("create configmap -n ipid ipid --from-file=site.conf")
    cluster.kubectl(f"apply --validate=strict --warnings-as-errors -f {MANIFESTS}/ipid.yaml")
    await_daemon(cluster)

    status = ask(cluster, "status")
    assert (status["backend"], status["isolated_cpus"]) == ("bpf", "3")
    assert "CPU" in ipictl(cluster, "top")
    # The daemon has no way to the other pods' secrets.
    assert cluster.kubectl("exec -n ipid daemonset/ipid -- ls /var/lib/kubelet/pods") == ""
    assert guest.run("ls /var/lib/kubelet/pods").stdout
    assert guest.run("find /var/lib/ipid -type f -perm /o=rw").stdout == ""
    assert "io.ipid1" not in guest.run("busctl list").stdout


def test_it_follows_an_exclusive_cpu_and_keeps_off_it(cluster, guest, kernel):
    spin = f"ipid-workload spin --cpu {EXCLUSIVE_CPU} --victim du-loop && sleep inf"
    whole_cpu = {"limits": {"cpu": "1", "memory": "64Mi"}}
    container = {"name": "du", "command": ["/bin/sh", "-c", spin], "resources": whole_cpu}
    start_pod(cluster, "radio", "du-0", container)
    eventually(lambda: guest.run("pgrep du-loop", check=False).stdout, "the victim", SECONDS)

    eventually(lambda: ask(cluster, "status")["watched_cpus"] == "2-3", "the new CPU", 60)
    assert "kubelet" in ipictl(cluster, "cpus")
    assert kernel.thread_cpus(int(guest.run("pgrep -x ipid").stdout)) == {0, 1}


def test_it_names_the_sending_pod_and_the_victim(cluster, guest):
    container = {"name": "agent", "securityContext": {"privileged": True}}
    start_pod(cluster, "metrics", "node-agent", container)
    window = since(ask(cluster, "top --limit 1")["until_usec"])
    cluster.kubectl(f"exec -n metrics node-agent -- {reading(1200, 'agent')}")

    answer = ask(cluster, f"top {window} {READS} --by cpu,{','.join(NAMES)}")
    assert pick(answer["rows"], "cpu", "hits", *NAMES) == [
        (EXCLUSIVE_CPU, 1200, "metrics", "node-agent", "agent", "radio", "du-0")
    ]
    assert answer["coverage"]["complete"], answer["coverage"]
    alert = "reads: .*metrics/node-agent hit radio/du-0"
    eventually(lambda: re.search(alert, log(cluster)), "the alert", 60)


def test_prometheus_scrapes_it(cluster, guest, kernel):
    start_prometheus(cluster)
    (reads,) = eventually(
        lambda: series(guest, 'sum by (instance, job) (ipid_hits_total{cause="msr-read"})'),
        "a scrape",
        SECONDS,
    )
    assert (reads["metric"], reads["value"][1]) == ({"instance": NODE, "job": "ipid"}, "1200")
    for family, least in (("interruptions", 1200), ("interrupted_seconds", 1e-6)):
        (found,) = series(guest, f'ipid_pod_{family}_total{{namespace="metrics", cpu="2"}}')
        assert found["metric"]["workload"] == "node-agent"
        assert float(found["value"][1]) >= least
    assert kernel.thread_cpus(int(guest.run("pgrep -x ipictl").stdout)) == {0, 1}
    guest.run("systemctl stop prometheus")


def test_a_new_pod_keeps_the_history_and_the_tracing(cluster, guest):
    programs = "bpftool prog show --json | jq -c '[.[] | select(.type == \"raw_tracepoint\").id]'"
    before = guest.run(programs).stdout
    window = since(ask(cluster, "top --limit 1")["until_usec"])
    with between_two_pods(cluster):
        cluster.kubectl(f"exec -n metrics node-agent -- {reading(23, 'meanwhile')}")

    answer = ask(cluster, f"top {window} {READS} --by comm,{','.join(NAMES)}")
    assert pick(answer["rows"], "comm", "hits", *NAMES) == [
        ("meanwhile", 23, "metrics", "node-agent", "agent", "radio", "du-0")
    ]
    assert answer["coverage"]["complete"], answer["coverage"]
    assert guest.run(programs).stdout == before != "[]\n"
    assert total(ask(cluster, f"top --comm agent {READS}")["rows"]) == 1200


def test_a_pod_that_is_gone_keeps_its_name_unless_no_daemon_saw_it(cluster, guest):
    def run_job(name, count):
        command = ["/bin/sh", "-c", f"{reading(count, name)}; sleep inf"]
        container = {"name": "once", "command": command, "securityContext": {"privileged": True}}
        start_pod(cluster, name, "job", container)
        cluster.kubectl(f"delete -n {name} pod/job")

    def logs():
        return guest.run("ls /var/log/pods /var/log/containers").stdout

    run_job("seen", 7)
    with between_two_pods(cluster):
        run_job("unseen", 5)
        cluster.kubectl("delete -n metrics pod/node-agent")
        eventually(lambda: not re.search("job_|node-agent", logs()), "the logs' removal", SECONDS)

    rows = ask(cluster, f"top {READS} --by comm,{','.join(NAMES)}")["rows"]
    assert pick(rows, "comm", "hits", *NAMES) == [
        ("agent", 1200, "metrics", "node-agent", "agent", "radio", "du-0"),
        ("meanwhile", 23, "metrics", "node-agent", "agent", "radio", "du-0"),
        ("seen", 7, "seen", "job", "once", "radio", "du-0"),
        ("unseen", 5, None, None, None, "radio", "du-0"),
    ]


def test_the_cleanup_removes_the_tracing_and_keeps_the_history(cluster, guest, kernel):
    cluster.kubectl("delete -n ipid daemonset/ipid --cascade=foreground")
    assert kernel.tracing() == ["bpf"]
    cluster.kubectl(f"apply --validate=strict --warnings-as-errors -f {MANIFESTS}/cleanup.yaml")
    cluster.kubectl(f"rollout status -n ipid daemonset/ipid-cleanup --timeout={SECONDS}s")

    assert kernel.tracing() == []
    assert "raw_tracepoint" not in guest.run("bpftool link show").stdout
    facts = guest.run(f"sqlite3 {DATABASE} .dump | grep firmware").stdout
    assert f'"name":"{NODE}"' in facts.replace(" ", "")
