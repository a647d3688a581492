# SPDX-License-Identifier: GPL-2.0-or-later
# Takes ipid's tracing out of every node's kernel, once the DaemonSet ipid is deleted. That sends IPIs.
# A node is done when its pod is ready.
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: ipid-cleanup
  namespace: ipid
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: ipid-cleanup
  template:
    metadata:
      labels:
        app.kubernetes.io/name: ipid-cleanup
    spec:
      automountServiceAccountToken: false
      terminationGracePeriodSeconds: 1
      nodeSelector:
        kubernetes.io/os: linux
      tolerations:
        - operator: Exists
      securityContext:
        seccompProfile:
          type: RuntimeDefault
      initContainers:
        - name: cleanup
          image: localhost/ipid:0.1.0
          command: [ipid, --cleanup]
          securityContext:
            runAsUser: 0
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
            appArmorProfile:
              type: Unconfined
            seLinuxOptions:
              type: spc_t
          volumeMounts:
            - {name: tracing, mountPath: /sys/kernel/tracing}
            - {name: bpf, mountPath: /sys/fs/bpf}
      containers:
        - name: done
          image: localhost/ipid:0.1.0
          command: [sleep, inf]
          securityContext:
            runAsNonRoot: true
            runAsUser: 65534
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
      volumes:
        - {name: tracing, hostPath: {path: /sys/kernel/tracing, type: Directory}}
        - {name: bpf, hostPath: {path: /sys/fs/bpf, type: Directory}}
