# SPDX-License-Identifier: GPL-2.0-or-later
# For the Prometheus Operator.
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: ipid
  namespace: ipid
  labels:
    app.kubernetes.io/name: ipid
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: ipid
  podMetricsEndpoints:
    - port: metrics
      relabelings:
        # A series belongs to the node, and goes on when the pod is replaced.
        - {action: replace, sourceLabels: [__meta_kubernetes_pod_node_name], targetLabel: instance}
        - {action: replace, replacement: ipid, targetLabel: job}
        # In ipid's metrics `namespace` is the sender's, and this pod's would take its place.
        - {action: labeldrop, regex: container|endpoint|namespace|pod}
