# SPDX-License-Identifier: GPL-2.0-or-later
# For `promtool test rules`. Samples are a minute apart.
rule_files:
  - ../../../data/prometheus/ipid.rules.yml
group_eval_order: [ipid-senders, ipid-senders-interruptions, ipid-noise, ipid-fleet, ipid-coverage]

tests:
  - name: one IPI fires on an isolated CPU alone, and a restart is no IPI
    interval: 1m
    input_series:
      - {series: 'ipid_cpu_isolated{instance="a",cpu="1"}', values: 0x20}
      - {series: 'ipid_cpu_isolated{instance="a",cpu="2"}', values: 1x20}
      - {series: 'ipid_cpu_isolated{instance="a",cpu="3"}', values: 1x20}
      - {series: 'ipid_cpu_ipis_total{instance="a",cpu="1"}', values: 0+500x20}
      - {series: 'ipid_cpu_ipis_total{instance="a",cpu="2"}', values: 0x5 1x14}
      - {series: 'ipid_cpu_ipis_total{instance="a",cpu="3"}', values: 99x5 0x14}
    alert_rule_test:
      - {alertname: IpidIsolatedCpuInterrupted, eval_time: 5m}
      - alertname: IpidIsolatedCpuInterrupted
        eval_time: 6m
        exp_alerts:
          - exp_labels: {instance: a, cpu: "2", severity: warning}
            exp_annotations:
              summary: Isolated CPU 2 of a got IPIs; see ipictl why --cpu 2
      - {alertname: IpidIsolatedCpuInterrupted, eval_time: 12m}

  - name: a new sender's first hits count, but not the past of a host that is new
    interval: 1m
    input_series:
      - {series: 'ipid_cpu_hits_total{instance="a",cpu="2"}', values: 9x6 16x13}
      - {series: 'ipid_hits_total{instance="a",cpu="2",unit="old"}', values: 9x20}
      - {series: 'ipid_hits_total{instance="a",cpu="2",unit="new"}', values: _x7 7x13}
      - {series: 'ipid_cpu_stolen_seconds_total{instance="a",cpu="2"}', values: 0x6 0.5x13}
      - {series: 'ipid_stolen_seconds_total{instance="a",cpu="2",unit="new"}', values: _x7 0.5x13}
      - {series: 'ipid_cpu_hits_total{instance="b",cpu="2"}', values: _x7 900x13}
      - {series: 'ipid_hits_total{instance="b",cpu="2",unit="old"}', values: _x7 900x13}
    promql_expr_test:
      - expr: ipid:hits:increase5m
        eval_time: 9m
        exp_samples:
          - {labels: 'ipid:hits:increase5m{instance="a",cpu="2",unit="new"}', value: 7}
      - expr: ipid:stolen_seconds:increase5m
        eval_time: 9m
        exp_samples:
          - {labels: 'ipid:stolen_seconds:increase5m{instance="a",cpu="2",unit="new"}', value: 0.5}
      - {expr: 'ipid:hits:increase5m', eval_time: 13m}

  - name: lost time fires when it lasts and is over the threshold
    interval: 1m
    input_series:
      - {series: 'ipid_cpu_isolated{instance="a",cpu="1"}', values: 0x20}
      - {series: 'ipid_cpu_isolated{instance="a",cpu="2"}', values: 1x20}
      - {series: 'ipid_cpu_isolated{instance="a",cpu="3"}', values: 1x20}
      - {series: 'ipid_cpu_stolen_seconds_total{instance="a",cpu="1"}', values: 0+1x20}
      - {series: 'ipid_cpu_stolen_seconds_total{instance="a",cpu="2"}', values: 0+0.007x20}
      - {series: 'ipid_cpu_stolen_seconds_total{instance="a",cpu="3"}', values: 0+0.005x20}
    alert_rule_test:
      - {alertname: IpidIsolatedCpuLosingTime, eval_time: 9m}
      - alertname: IpidIsolatedCpuLosingTime
        eval_time: 16m
        exp_alerts:
          - exp_labels: {instance: a, cpu: "2", severity: critical}
            exp_annotations:
              summary: Hits take over 100 us a second from isolated CPU 2 of a; see ipictl why --sort stolen

  - name: silence is an alert, but for a short restart and for hosts without ipid
    interval: 1m
    input_series:
      - {series: 'ipid_up{instance="stopped"}', values: 1 0x9}
      - {series: 'ipid_up{instance="restarted"}', values: 1x8 0 1}
      - {series: 'ipid_up{instance="gone"}', values: 1 1 stale}
      - {series: 'up{instance="gone"}', values: 1 1 0x8}
      - {series: 'up{instance="printer"}', values: 0x10}
      - {series: 'node_textfile_mtime_seconds{instance="old",file="/x/ipid.prom"}', values: 0x10}
      - {series: 'node_textfile_mtime_seconds{instance="fresh",file="/x/ipid.prom"}', values: 0+60x10}
      - {series: 'node_textfile_mtime_seconds{instance="fresh",file="/x/apt.prom"}', values: 0x10}
    alert_rule_test:
      - alertname: IpidDown
        eval_time: 9m
        exp_alerts:
          - exp_labels: {instance: stopped, severity: warning}
            exp_annotations:
              summary: ipid does not answer on stopped; see systemctl status ipid
      - alertname: IpidExporterDown
        eval_time: 9m
        exp_alerts:
          - exp_labels: {instance: gone, severity: warning}
            exp_annotations:
              summary: ipid's metrics cannot be scraped from gone
      - alertname: IpidTextfileStale
        eval_time: 9m
        exp_alerts:
          - exp_labels: {instance: old, file: /x/ipid.prom, severity: warning}
            exp_annotations:
              summary: ipictl metrics --textfile has stopped running on old

  - name: each gap in coverage is an alert, and an old one is not
    interval: 1m
    input_series:
      - {series: 'ipid_lost_events_total{instance="a"}', values: 0x5 3x5}
      - {series: 'ipid_lost_events_total{instance="b"}', values: 3x11}
      - {series: 'ipid_unwatched_seconds_total{instance="a"}', values: 0x5 2x5}
      - {series: 'ipid_unwatched_seconds_total{instance="b"}', values: 2x11}
      - {series: 'ipid_tracing_paused{instance="b"}', values: 0x11}
      - {series: 'ipid_tracing_paused{instance="c"}', values: 1x11}
      - {series: 'ipid_cpu_isolated{instance="a",cpu="1"}', values: 0x11}
      - {series: 'ipid_cpu_isolated{instance="a",cpu="2"}', values: 1x11}
      - {series: 'ipid_cpu_isolated{instance="a",cpu="3"}', values: 1x11}
      - {series: 'ipid_cpu_watched{instance="a",cpu="2"}', values: 1x11}
      - {series: 'ipid_cpu_watched{instance="a",cpu="3"}', values: 0x11}
      - {series: 'ipid_untraced_ipis_total{instance="a",cpu="1"}', values: 0+1x11}
      - {series: 'ipid_untraced_ipis_total{instance="a",cpu="2"}', values: 0x5 1x5}
    alert_rule_test:
      - alertname: IpidLosingEvents
        eval_time: 7m
        exp_alerts:
          - exp_labels: {instance: a, severity: warning}
            exp_annotations:
              summary: Counts on a are too low, as trace events were lost; raise BufferSize= in ipid.conf
      - alertname: IpidTracingInterrupted
        eval_time: 7m
        exp_alerts:
          - exp_labels: {instance: a, severity: warning}
            exp_annotations:
              summary: Tracing was interrupted on a; see journalctl -u ipid
          - exp_labels: {instance: c, severity: warning}
            exp_annotations:
              summary: Tracing was interrupted on c; see journalctl -u ipid
      - alertname: IpidUntracedIpis
        eval_time: 7m
        exp_alerts:
          - exp_labels: {instance: a, cpu: "2", severity: warning}
            exp_annotations:
              summary: Isolated CPU 2 of a got IPIs that no event explains; see ipictl cpus
      - alertname: IpidIsolatedCpuUnwatched
        eval_time: 7m
        exp_alerts:
          - exp_labels: {instance: a, cpu: "3", severity: warning}
            exp_annotations:
              summary: Isolated CPU 3 of a is not watched; see CPUs= in ipid.conf

  - name: one interruption over 20 us fires among any number of shorter ones, and a restart does not
    interval: 1m
    input_series:
      - {series: 'ipid_cpu_isolated{instance="a",cpu="1"}', values: 0x20}
      - {series: 'ipid_cpu_isolated{instance="a",cpu="2"}', values: 1x20}
      - {series: 'ipid_cpu_isolated{instance="a",cpu="3"}', values: 1x20}
      - {series: 'ipid_interruption_duration_seconds_count{instance="a",cpu="1"}', values: 0+9x20}
      - {series: 'ipid_interruption_duration_seconds_bucket{instance="a",cpu="1",le="2e-05"}', values: 0x20}
      - {series: 'ipid_interruption_duration_seconds_count{instance="a",cpu="2"}', values: 0+60000x5 360001+60000x14}
      - {series: 'ipid_interruption_duration_seconds_bucket{instance="a",cpu="2",le="1e-05"}', values: 0x20}
      - {series: 'ipid_interruption_duration_seconds_bucket{instance="a",cpu="2",le="2e-05"}', values: 0+60000x20}
      - {series: 'ipid_interruption_duration_seconds_count{instance="a",cpu="3"}', values: 99+50x5 0+50x14}
      - {series: 'ipid_interruption_duration_seconds_bucket{instance="a",cpu="3",le="2e-05"}', values: 90+50x5 0+50x14}
    alert_rule_test:
      - {alertname: IpidLongInterruption, eval_time: 5m}
      - alertname: IpidLongInterruption
        eval_time: 6m
        exp_alerts:
          - exp_labels: {instance: a, cpu: "2", severity: warning}
            exp_annotations:
              summary: One interruption took over 20 us from isolated CPU 2 of a; see ipictl top --all --cpu 2 --sort max
      - {alertname: IpidLongInterruption, eval_time: 12m}

  - name: a stray task's first turn counts
    interval: 1m
    input_series:
      - {series: 'ipid_cpu_interruptions_total{instance="a",cpu="2"}', values: 0x6 3x13}
      - {series: 'ipid_interruptions_total{instance="a",cpu="2",unit="stray"}', values: _x7 3x13}
      - {series: 'ipid_cpu_interrupted_seconds_total{instance="a",cpu="2"}', values: 0x6 2.5x13}
      - {series: 'ipid_interrupted_seconds_total{instance="a",cpu="2",unit="stray"}', values: _x7 2.5x13}
    promql_expr_test:
      - expr: ipid:interruptions:increase5m
        eval_time: 9m
        exp_samples:
          - {labels: 'ipid:interruptions:increase5m{instance="a",cpu="2",unit="stray"}', value: 3}
      - expr: ipid:interrupted_seconds:increase5m
        eval_time: 9m
        exp_samples:
          - {labels: 'ipid:interrupted_seconds:increase5m{instance="a",cpu="2",unit="stray"}', value: 2.5}

  - name: each gap in the record of an isolated CPU's local hits is one alert
    interval: 1m
    input_series:
      - {series: 'ipid_cpu_isolated{instance="a",cpu="1"}', values: 0x11}
      - {series: 'ipid_cpu_isolated{instance="a",cpu="2"}', values: 1x11}
      - {series: 'ipid_cpu_isolated{instance="a",cpu="3"}', values: 1x11}
      - {series: 'ipid_cpu_watched{instance="a",cpu="1"}', values: 1x11}
      - {series: 'ipid_cpu_watched{instance="a",cpu="2"}', values: 1x11}
      - {series: 'ipid_cpu_watched{instance="a",cpu="3"}', values: 1x11}
      - {series: 'ipid_cpu_local_hits_recorded{instance="a",cpu="1"}', values: 0x11}
      - {series: 'ipid_cpu_local_hits_recorded{instance="a",cpu="2"}', values: 1x11}
      - {series: 'ipid_cpu_local_hits_recorded{instance="a",cpu="3"}', values: 0x11}
      - {series: 'ipid_unseen_interrupts_total{instance="a",cpu="1"}', values: 0+900x11}
      - {series: 'ipid_unseen_interrupts_total{instance="a",cpu="2"}', values: 0x5 1x5}
      - {series: 'ipid_unseen_interrupts_total{instance="a",cpu="3"}', values: 0+900x11}
      - {series: 'ipid_lost_local_events_total{instance="a",cpu="2"}', values: 0x5 4x5}
      - {series: 'ipid_lost_local_events_total{instance="a",cpu="3"}', values: 4x11}
    alert_rule_test:
      - alertname: IpidLocalHitsUnrecorded
        eval_time: 7m
        exp_alerts:
          - exp_labels: {instance: a, cpu: "3", severity: info}
            exp_annotations:
              summary: Ticks, IRQs and stray tasks are not recorded on isolated CPU 3 of a; see ipictl status
      - alertname: IpidLosingLocalEvents
        eval_time: 7m
        exp_alerts:
          - exp_labels: {instance: a, cpu: "2", severity: warning}
            exp_annotations:
              summary: Local hits on isolated CPU 2 of a were lost; raise BufferSize= in ipid.conf
      - alertname: IpidUnseenInterrupts
        eval_time: 7m
        exp_alerts:
          - exp_labels: {instance: a, cpu: "2", severity: info}
            exp_annotations:
              summary: Isolated CPU 2 of a had interrupts that no event explains; see ipictl noise
