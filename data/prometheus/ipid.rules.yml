# SPDX-License-Identifier: GPL-2.0-or-later
# For rule_files in prometheus.yml. The windows suit a scrape interval of up to 2 minutes.
groups:
  - name: ipid-senders
    # A sender's series starts at its first count, which increase() leaves out. That count is added if the
    # CPU was already being scraped without the series. Quiet senders are not recorded.
    # These four rules are most of a server's work, and each group gets only one core, so each has its own.
    rules:
      - record: ipid:hits:increase5m
        expr: |
          (
            increase(ipid_hits_total[5m])
              + (min_over_time(ipid_hits_total[5m]) unless ipid_hits_total offset 5m)
              and ignoring (kind, cause, unit) ipid_cpu_hits_total offset 5m
            or increase(ipid_hits_total[5m])
          ) > 0
  - name: ipid-senders-stolen
    rules:
      - record: ipid:stolen_seconds:increase5m
        expr: |
          (
            increase(ipid_stolen_seconds_total[5m])
              + (min_over_time(ipid_stolen_seconds_total[5m]) unless ipid_stolen_seconds_total offset 5m)
              and ignoring (kind, cause, unit) ipid_cpu_stolen_seconds_total offset 5m
            or increase(ipid_stolen_seconds_total[5m])
          ) > 0
  - name: ipid-senders-interruptions
    rules:
      - record: ipid:interruptions:increase5m
        expr: |
          (
            increase(ipid_interruptions_total[5m])
              + (min_over_time(ipid_interruptions_total[5m]) unless ipid_interruptions_total offset 5m)
              and ignoring (kind, cause, unit) ipid_cpu_interruptions_total offset 5m
            or increase(ipid_interruptions_total[5m])
          ) > 0
  - name: ipid-senders-interrupted
    rules:
      - record: ipid:interrupted_seconds:increase5m
        expr: |
          (
            increase(ipid_interrupted_seconds_total[5m])
              + (min_over_time(ipid_interrupted_seconds_total[5m]) unless ipid_interrupted_seconds_total offset 5m)
              and ignoring (kind, cause, unit) ipid_cpu_interrupted_seconds_total offset 5m
            or increase(ipid_interrupted_seconds_total[5m])
          ) > 0

  - name: ipid-noise
    rules:
      # Subtracting first keeps the count whole: increase() extrapolates, and two of its results can differ
      # with no hit between them. For another threshold, put another bucket's edge in `le`.
      - record: ipid:interruptions_over_20us:total
        expr: |
          ipid_interruption_duration_seconds_count
            - ignoring (le) ipid_interruption_duration_seconds_bucket{le="2e-05"}
      - alert: IpidLongInterruption
        expr: increase(ipid:interruptions_over_20us:total[5m]) > 0 and ipid_cpu_isolated == 1
        labels:
          severity: warning
        annotations:
          summary: "One interruption took over 20 us from isolated CPU {{ $labels.cpu }} of {{ $labels.instance }}; see ipictl top --all --cpu {{ $labels.cpu }} --sort max"
      - alert: IpidIsolatedCpuInterrupted
        expr: increase(ipid_cpu_ipis_total[5m]) > 0 and ipid_cpu_isolated == 1
        labels:
          severity: warning
        annotations:
          summary: "Isolated CPU {{ $labels.cpu }} of {{ $labels.instance }} got IPIs; see ipictl why --cpu {{ $labels.cpu }}"
      - alert: IpidIsolatedCpuLosingTime
        expr: rate(ipid_cpu_stolen_seconds_total[5m]) > 0.0001 and ipid_cpu_isolated == 1
        for: 10m
        labels:
          severity: critical
        annotations:
          summary: "Hits take over 100 us a second from isolated CPU {{ $labels.cpu }} of {{ $labels.instance }}; see ipictl why --sort stolen"

  # For the dashboard's fleet view: a few series for each host, about its isolated CPUs.
  - name: ipid-fleet
    rules:
      # Of the worst CPU, so that a host does not rank by how many it has.
      - record: ipid:host_interrupted_seconds:max_rate5m
        expr: max without (cpu) (rate(ipid_cpu_interrupted_seconds_total[5m]) and ipid_cpu_isolated == 1)
      - record: ipid:host_ipis:increase5m
        expr: sum without (cpu) (increase(ipid_cpu_ipis_total[5m]) and ipid_cpu_isolated == 1)
      - record: ipid:host_interruptions_over_20us:increase5m
        expr: sum without (cpu) (increase(ipid:interruptions_over_20us:total[5m]) and ipid_cpu_isolated == 1)
      - record: ipid:host_cause_interruptions:increase5m
        expr: |
          sum without (cpu, kind, unit) (
            ipid:interruptions:increase5m and ignoring (kind, cause, unit) ipid_cpu_isolated == 1
          )
      - record: ipid:cause_hosts:count5m
        expr: count by (cause) (ipid:host_cause_interruptions:increase5m)

  # While none of these fires, the silence of those above can be trusted.
  - name: ipid-coverage
    rules:
      - alert: IpidDown
        expr: ipid_up == 0
        for: 2m
        labels:
          severity: warning
        annotations:
          summary: "ipid does not answer on {{ $labels.instance }}; see systemctl status ipid"
      - alert: IpidExporterDown
        expr: up == 0 and last_over_time(ipid_up[1d])
        for: 2m
        labels:
          severity: warning
        annotations:
          summary: "ipid's metrics cannot be scraped from {{ $labels.instance }}"
      - alert: IpidTextfileStale
        expr: time() - node_textfile_mtime_seconds{file=~"(.*/)?ipid\\.prom"} > 300
        labels:
          severity: warning
        annotations:
          summary: "ipictl metrics --textfile has stopped running on {{ $labels.instance }}"
      - alert: IpidLosingEvents
        expr: increase(ipid_lost_events_total[5m]) > 0
        labels:
          severity: warning
        annotations:
          summary: "Counts on {{ $labels.instance }} are too low, as trace events were lost; raise BufferSize= in ipid.conf"
      - alert: IpidUntracedIpis
        expr: increase(ipid_untraced_ipis_total[5m]) > 0 and ipid_cpu_isolated == 1
        labels:
          severity: warning
        annotations:
          summary: "Isolated CPU {{ $labels.cpu }} of {{ $labels.instance }} got IPIs that no event explains; see ipictl cpus"
      - alert: IpidTracingInterrupted
        expr: increase(ipid_unwatched_seconds_total[5m]) > 0 or ipid_tracing_paused == 1
        labels:
          severity: warning
        annotations:
          summary: "Tracing was interrupted on {{ $labels.instance }}; see journalctl -u ipid"
      - alert: IpidIsolatedCpuUnwatched
        expr: ipid_cpu_isolated == 1 unless ipid_cpu_watched == 1
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "Isolated CPU {{ $labels.cpu }} of {{ $labels.instance }} is not watched; see CPUs= in ipid.conf"
      - alert: IpidLocalHitsUnrecorded
        expr: ipid_cpu_local_hits_recorded == 0 and ipid_cpu_isolated == 1 and ipid_cpu_watched == 1
        for: 5m
        labels:
          severity: info
        annotations:
          summary: "Ticks, IRQs and stray tasks are not recorded on isolated CPU {{ $labels.cpu }} of {{ $labels.instance }}; see ipictl status"
      - alert: IpidLosingLocalEvents
        expr: increase(ipid_lost_local_events_total[5m]) > 0 and ipid_cpu_isolated == 1
        labels:
          severity: warning
        annotations:
          summary: "Local hits on isolated CPU {{ $labels.cpu }} of {{ $labels.instance }} were lost; raise BufferSize= in ipid.conf"
      - alert: IpidUnseenInterrupts
        expr: |
          increase(ipid_unseen_interrupts_total[5m]) > 0
            and ipid_cpu_isolated == 1 and min_over_time(ipid_cpu_local_hits_recorded[5m]) == 1
        labels:
          severity: info
        annotations:
          summary: "Isolated CPU {{ $labels.cpu }} of {{ $labels.instance }} had interrupts that no event explains; see ipictl noise"
