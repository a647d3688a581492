# SPDX-License-Identifier: GPL-2.0-or-later
# ipid and its exporter on every node. docs/kubernetes.md says what each right and mount is for.
apiVersion: v1
kind: Namespace
metadata:
  name: ipid
  labels:
    # The other levels allow neither hostPID nor hostPath.
    pod-security.kubernetes.io/enforce: privileged
---
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: ipid
  namespace: ipid
  labels:
    app.kubernetes.io/name: ipid
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: ipid
  # A daemon that cannot start then halts a rollout.
  minReadySeconds: 10
  updateStrategy:
    rollingUpdate:
      # A node can have only one ipid at a time.
      maxSurge: 0
      maxUnavailable: 10%
  template:
    metadata:
      labels:
        app.kubernetes.io/name: ipid
      annotations:
        kubectl.kubernetes.io/default-container: ipid
    spec:
      hostPID: true
      automountServiceAccountToken: false
      enableServiceLinks: false
      nodeSelector:
        kubernetes.io/os: linux
      tolerations:
        - operator: Exists
      securityContext:
        seccompProfile:
          type: RuntimeDefault
      containers:
        # It has no probe that runs a command: to start one in a container sends IPIs.
        - name: ipid
          image: localhost/ipid:0.1.0
          env:
            - name: IPID_HOST_NAME
              valueFrom:
                fieldRef:
                  fieldPath: spec.nodeName
          # No limit on CPU time: a daemon that is held back loses events.
          resources:
            requests:
              cpu: 50m
              memory: 128Mi
          terminationMessagePolicy: FallbackToLogsOnError
          securityContext:
            runAsUser: 0
            runAsGroup: 0
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
              add: [BPF, PERFMON, SYSLOG]
            # The default profile forbids writing below /sys.
            appArmorProfile:
              type: Unconfined
            seLinuxOptions:
              type: spc_t
          volumeMounts:
            - {name: tracing, mountPath: /sys/kernel/tracing}
            - {name: bpf, mountPath: /sys/fs/bpf}
            - {name: history, mountPath: /var/lib/ipid}
            - {name: cgroups, mountPath: /sys/fs/cgroup, readOnly: true}
            - {name: interrupts, mountPath: /run/host/interrupts, readOnly: true}
            - {name: pod-logs, mountPath: /var/log/pods, readOnly: true}
            - {name: container-logs, mountPath: /var/log/containers, readOnly: true}
            # The folder, as the kubelet replaces cpu_manager_state and does not rewrite it. Without
            # the propagation, this pod would keep the volumes of others mounted.
            - {name: kubelet, mountPath: /var/lib/kubelet, readOnly: true, mountPropagation: HostToContainer}
            # It covers the other pods' secrets.
            - {name: empty, mountPath: /var/lib/kubelet/pods, readOnly: true}
            - {name: config, mountPath: /etc/ipid/ipid.conf.d, readOnly: true}
            - {name: socket, mountPath: /run/ipid}
            - {name: tmp, mountPath: /tmp}
        - name: exporter
          image: localhost/ipid:0.1.0
          command: [ipictl, metrics, --listen, "0.0.0.0:9742"]
          ports:
            - {name: metrics, containerPort: 9742}
          resources:
            requests:
              cpu: 10m
              memory: 16Mi
          securityContext:
            runAsNonRoot: true
            runAsUser: 65534
            # The daemon's group may ask it.
            runAsGroup: 0
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          volumeMounts:
            - {name: socket, mountPath: /run/ipid, readOnly: true}
      volumes:
        - {name: tracing, hostPath: {path: /sys/kernel/tracing, type: Directory}}
        - {name: bpf, hostPath: {path: /sys/fs/bpf, type: Directory}}
        - {name: history, hostPath: {path: /var/lib/ipid, type: DirectoryOrCreate}}
        - {name: cgroups, hostPath: {path: /sys/fs/cgroup, type: Directory}}
        - {name: interrupts, hostPath: {path: /proc/interrupts, type: File}}
        - {name: pod-logs, hostPath: {path: /var/log/pods, type: Directory}}
        - {name: container-logs, hostPath: {path: /var/log/containers, type: Directory}}
        - {name: kubelet, hostPath: {path: /var/lib/kubelet, type: Directory}}
        - {name: empty, emptyDir: {}}
        - {name: config, configMap: {name: ipid, optional: true}}
        - {name: socket, emptyDir: {}}
        - {name: tmp, emptyDir: {}}
