# SPDX-License-Identifier: GPL-2.0-or-later
"""A Kubernetes cluster whose one node is the guest, with a real kubelet and containerd.

The control plane runs on this machine's loopback, as emulation is too slow for it. The guest's
network reaches the API server and nothing else.
"""

import json
import secrets
import shlex
import shutil
import socket
import subprocess
import tarfile
from contextlib import ExitStack, contextmanager

from support.installed import clean_guest
from support.waiting import eventually
from vm import paths, qemu

# The API server has to reach the kubelet by this name. The guest's host name is another.
NODE = "localhost"
API_IN_GUEST = "10.0.2.100:6443"
TOOLS_IMAGE = "localhost/tools:1"
SECONDS = 300

CONTAINERD_CONFIG = f"""
version = 2
[plugins."io.containerd.grpc.v1.cri"]
sandbox_image = "{TOOLS_IMAGE}"
cni.bin_dir = "/usr/lib/cni"
[plugins."io.containerd.grpc.v1.cri".containerd.runtimes.runc]
runtime_type = "io.containerd.runc.v2"
options.SystemdCgroup = true
"""
POD_NETWORK = {
    "cniVersion": "0.4.0",
    "name": "pods",
    "plugins": [{"type": "ptp", "ipam": {"type": "host-local", "subnet": "10.88.0.0/24"}}],
}


def free_ports(count):
    with ExitStack() as stack:
        listeners = [
            stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(count)
        ]
        return [listener.getsockname()[1] for listener in listeners]


def build_tools_image(folder):
    """A static busybox, which holds each pod's sandbox open, and ipid-workload."""
    workload = paths.BUILD / "tests/guest/ipid-workload"
    libraries = [
        w for w in subprocess.check_output(["ldd", workload], text=True).split() if "/" in w
    ]
    with tarfile.open(folder / "layer.tar", "w", dereference=True) as layer:
        layer.add(workload, "bin/ipid-workload")
        for applet in ("sh", "sleep"):
            layer.add(shutil.which("busybox"), f"bin/{applet}")
        for library in libraries:
            layer.add(library)
    script = f"""
        umoci init --layout tools
        umoci new --image tools:{TOOLS_IMAGE}
        umoci raw add-layer --image tools:{TOOLS_IMAGE} layer.tar
        umoci config --image tools:{TOOLS_IMAGE} --config.cmd /bin/sleep --config.cmd inf
        tar -C tools -cf tools.tar .
    """
    subprocess.run(["sh", "-ec", script], cwd=folder, check=True)
    return folder / "tools.tar"


class Cluster:
    def __init__(self, folder):
        self.folder = folder
        self.programs = qemu.built_by("tools/fetch-kubernetes")
        self.token = secrets.token_hex()
        self.api_port, self.kubelet_port, self.etcd_port, self.etcd_peer_port = free_ports(4)
        self.guest = None

    def kubeconfig(self, server):
        cluster = {"server": f"https://{server}", "insecure-skip-tls-verify": True}
        return json.dumps(
            {
                "apiVersion": "v1",
                "kind": "Config",
                "clusters": [{"name": "test", "cluster": cluster}],
                "users": [{"name": "test", "user": {"token": self.token}}],
                "contexts": [{"name": "test", "context": {"cluster": "test", "user": "test"}}],
                "current-context": "test",
            }
        )

    def kubectl(self, arguments, *, feed=None, check=True):
        program = [self.programs / "kubectl", "--kubeconfig=kubeconfig", "--cache-dir=cache"]
        done = subprocess.run(
            [*program, *shlex.split(arguments)],
            cwd=self.folder,
            input=feed,
            capture_output=True,
            text=True,
            timeout=SECONDS + 60,
            check=False,
        )
        assert done.returncode == 0 or not check, f"{done.stdout}{done.stderr}{self.describe()}"
        return done.stdout

    def describe(self):
        """For the message of a failure."""
        text = self.kubectl("get --all-namespaces nodes,pods,events", check=False)
        text += self.kubectl(
            "logs -n ipid -l app.kubernetes.io/name --all-containers --tail=20", check=False
        )
        if self.guest:
            text += self.guest.run("journalctl -u kubelet -n 15 -o cat").stdout
        return text

    def wait(self, what, condition):
        self.kubectl(f"wait {what} --for={condition} --timeout={SECONDS}s")

    def _start(self, stack, command):
        name, *arguments = command.split()
        log = stack.enter_context((self.folder / f"{name}.log").open("w"))
        process = subprocess.Popen(
            [self.programs / name, *arguments], cwd=self.folder, stdout=log, stderr=log
        )
        stack.enter_context(process)
        stack.callback(process.kill)

    def start_control_plane(self, stack):
        """One key serves the API, signs its tokens, and shows the kubelet who is calling."""
        etcd, peer = (f"http://127.0.0.1:{port}" for port in (self.etcd_port, self.etcd_peer_port))
        make_key = "openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=api -keyout key -out cert"
        subprocess.run(make_key.split(), cwd=self.folder, capture_output=True, check=True)
        (self.folder / "tokens").write_text(f"{self.token},admin,admin,system:masters\n")
        (self.folder / "kubeconfig").write_text(self.kubeconfig(f"127.0.0.1:{self.api_port}"))
        self._start(
            stack,
            f"""etcd --data-dir=etcd --listen-client-urls={etcd} --advertise-client-urls={etcd}
            --listen-peer-urls={peer} --initial-advertise-peer-urls={peer}
            --initial-cluster=default={peer}""",
        )
        self._start(
            stack,
            f"""kube-apiserver --etcd-servers={etcd} --bind-address=127.0.0.1
            --secure-port={self.api_port} --advertise-address=10.0.2.100
            --endpoint-reconciler-type=none --service-cluster-ip-range=10.96.0.0/24
            --tls-cert-file=cert --tls-private-key-file=key --token-auth-file=tokens
            --authorization-mode=RBAC --allow-privileged --service-account-issuer=test
            --service-account-key-file=key --service-account-signing-key-file=key
            --kubelet-client-certificate=cert --kubelet-client-key=key
            --kubelet-preferred-address-types=Hostname""",
        )
        eventually(lambda: self.kubectl("get --raw /readyz", check=False) == "ok", "the API", 120)
        client = "--kubeconfig=kubeconfig --leader-elect=false --secure-port=0"
        self._start(stack, f"kube-scheduler {client}")
        controllers = "daemonset,garbagecollector,serviceaccount"
        self._start(stack, f"kube-controller-manager {client} --controllers={controllers}")

    def qemu_options(self):
        to_api = f"guestfwd=tcp:{API_IN_GUEST}-cmd:busybox nc 127.0.0.1 {self.api_port}"
        to_kubelet = f"hostfwd=tcp:127.0.0.1:{self.kubelet_port}-:{self.kubelet_port}"
        return ["-nic", f"user,model=virtio-net-pci,restrict=on,{to_api},{to_kubelet}"]

    def start_node(self, images):
        """CPUs 0 and 1 are the system's, so the first exclusive one is 2."""
        guest = self.guest
        kubelet = {
            "apiVersion": "kubelet.config.k8s.io/v1beta1",
            "kind": "KubeletConfiguration",
            "port": self.kubelet_port,
            "authentication": {"x509": {"clientCAFile": "/etc/kubernetes/api.crt"}},
            "authorization": {"mode": "AlwaysAllow"},
            "cgroupDriver": "systemd",
            "cpuManagerPolicy": "static",
            "reservedSystemCPUs": "0-1",
            "makeIPTablesUtilChains": False,
            "localStorageCapacityIsolation": False,
            "resolvConf": "",
            "runtimeRequestTimeout": f"{SECONDS}s",
        }
        guest.write("/etc/kubernetes/kubelet.json", json.dumps(kubelet))
        guest.write("/etc/kubernetes/kubeconfig", self.kubeconfig(API_IN_GUEST))
        guest.put(self.folder / "cert", "/etc/kubernetes/api.crt")
        guest.write("/etc/containerd/config.toml", CONTAINERD_CONFIG)
        guest.write("/etc/cni/net.d/10-pods.conflist", json.dumps(POD_NETWORK))
        guest.put(self.programs / "kubelet", "/usr/local/bin/kubelet")
        guest.run(
            """
            modprobe -a virtio_net overlay veth
            ip link set eth0 up
            ip address add 10.0.2.15/24 dev eth0
            ip route add default via 10.0.2.2
            systemctl restart containerd
            """,
            timeout=SECONDS,
        )
        for image in images:
            shutil.copy(image, paths.SHARE / "image.tar")
            guest.run("ctr -n k8s.io images import /host/image.tar", timeout=SECONDS)
        guest.run(
            f"systemd-run --unit kubelet kubelet --hostname-override {NODE} --node-ip 10.0.2.15 "
            "--config /etc/kubernetes/kubelet.json --kubeconfig /etc/kubernetes/kubeconfig"
        )
        self.wait(f"node/{NODE}", "create")
        self.wait(f"node/{NODE}", "condition=Ready")
        # The controller that would do this is left out, as it also evicts from a slow node.
        self.kubectl(f"taint node {NODE} node.kubernetes.io/not-ready-")


@contextmanager
def running_cluster(folder, image):
    cluster = Cluster(folder)
    with ExitStack() as stack:
        cluster.guest = stack.enter_context(clean_guest("6.12-containers", cluster.qemu_options()))
        cluster.start_control_plane(stack)
        cluster.start_node([build_tools_image(folder), image])
        yield cluster
