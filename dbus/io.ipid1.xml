<?xml version="1.0" encoding="UTF-8"?>
<!DOCTYPE node PUBLIC "-//freedesktop//DTD D-BUS Object Introspection 1.0//EN"
  "http://www.freedesktop.org/standards/dbus/1.0/introspect.dtd">
<!-- SPDX-License-Identifier: GPL-2.0-or-later -->
<node name="/io/ipid1">
  <!--
    io.ipid1.Monitor:
    @short_description: Who interrupts which CPU

    On the system bus, under the name io.ipid1. Root and members of the group ipid may call
    these methods and receive the signal, but only root may change or mute rules. A call that is too
    large, runs too long, or comes from a client with too many calls open or too many replies
    unread fails with LimitsExceeded; docs/limits.md has the figures.

    A hit is one interruption of one CPU. Another CPU or task asks for a sent hit, though not every
    one needs an IPI of its own. A local hit starts on the CPU itself. An answer has only sent hits,
    unless `all` is set or a filter names a local kind or cause exactly; a glob does not.

    A query sees every hit up to its call. Keys are those of ipictl's JSON; an unknown value is
    an absent key. Keys that end in _usec are microseconds, from the Unix epoch if they are a
    moment; those in _ns are nanoseconds. Clients should ignore keys that they do not know.

    The fields of a hit, each a string but for cpu and irq:
      cpu        u  The CPU that was hit.
      kind          Sent: call, resched, irq_work, work or other.
                    Local: tick, timer, irq, softirq, nmi, preempt or fault.
      function      What the CPU was made to run.
      callsite      The kernel function that sent it.
      context       task, softirq, hardirq or nmi, on the sending CPU.
      comm          The sending thread's name; [softirq], [hardirq] or [nmi] for an interrupt.
      cgroup, unit, pod, container
                    The sender's cgroup path, and the unit, pod UID and container ID in it.
      via           The work item, timer, handler or softirq that sent it.
      cause         An id from the cause catalogue, or unknown.
      victim        The task that was running on the CPU, or [idle].
      irq        u  The number of a device interrupt. As a filter, a number or a list of globs.
      woken         The task that a wake-up was for.
      victim_unit   The victim's systemd unit.
      caller        The sender's innermost function outside libc and the allocators.
      namespace, pod_name, container_name
                    The sender's names in Kubernetes.
      victim_pod, victim_namespace, victim_pod_name
                    The UID and the names of the victim's pod.
      vm            The virtual machine that was hit.
      vcpu       u  The number of its virtual CPU. As a filter, like irq.

    The keys of a query, all optional. An unknown key or a wrong value is an error.
      isolated    b   Only CPUs that were isolated at the time of the hit.
      all         b   Local hits too.
      cpu         s   A CPU list, such as "2-3".
      since_usec  t   The start of the window. By default it is the last hour.
      until_usec  t   Its end.
      exact       b   For Top: keep to that window to the microsecond where single hits allow, as Why does.
      by          as  The fields to group by, or pid, tid or stack. Default: cpu, kind, function,
                      comm, unit, cause, and after the totals namespace and pod_name.
      pid, tid    s   For Top, Events and Why: a list of numbers; also ignore_pid and ignore_tid.
      sort        s   The key of a column. A leading + is ascending, and - descending.
      min_stolen_ns t For Top, Events and Why: only hits that stole this long or longer.
      limit       u   The most rows to return.
      cursor      s   From the meta of the page before; the other keys must stay the same.
      FIELD       s   A list of globs, such as comm="turbo*,agent". "-" matches an unknown value.
      ignore_FIELD s  The same, for the hits to leave out, such as ignore_cause="tlb-exit".

    The keys of meta:
      since_usec  t      The window that was answered, after rounding to stored buckets. That of
                         Events is as asked, and so is that of Why where single hits cover it.
      until_usec  t
      truncated   b      The limit cut the answer.
      sampled     b      With pid, tid or stack, in a filter or in by: some hits were not kept
                         singly, and so are missing.
      columns     as     The keys of a row, in order.
      cursor      s      Present if there are more pages. A reply stays under 1 MiB.
      unmatchable s      Present if a filter can match nothing, such as a misspelt cause. It says
                         why, and is among the notes too.
      coverage    a{sv}  How far the answer can be trusted:
        complete       b   False if the answer may lack hits, as when events were lost or a CPU
                           was not watched all the time. docs/how-it-works.md has every case.
        observed_usec  t   How much of the window was watched.
        lost_events    t
        untraced_ipis  t
        ignored_hits   t   With an ignore_ key: the hits that only those keys kept out.
        vcpus_may_be_elsewhere  b  Only if true: the query is about virtual CPUs and has no cpu key,
                           and some CPUs are not watched or are left out.
        cpus           s   The CPUs that the answer is about.
        notes          as  What is missing, in words. A complete answer can have notes too.
      and, in an answer about hits:
        all                  b  The answer takes in local hits.
        noise_cpus           s  The CPUs asked about whose local hits were recorded at some time.
        other_interruptions  t  The local hits on these CPUs that the answer leaves out for its
                                scope. Absent, not 0, if some were not recorded.
        unseen_kinds        as  The local kinds of which the source has no events, if any.
        untraced_interrupts  t  Those other than IPIs that the kernel counted and ipid did not see.
                                Absent if the kernel's count is not on record.
  -->
  <interface name="io.ipid1.Monitor">
    <!--
      Top:
      @query: See above.
      @rows: One for each group. No rows is a success.
      @meta: See above.

      Who hit which CPU. A row has the fields of `by`, and:
        hits        t
        ipis        t  The hits that sent an IPI.
        stolen_ns   t  The sum of the hits' times, where measured.
        max_ns      t  The longest of them.
        first_usec  t
        last_usec   t
        pid, tid    u  The latest sender.
        interrupts  t  Hardware interrupts, IPIs included. Hits that share one count it once.
    -->
    <method name="Top">
      <arg name="query" type="a{sv}" direction="in"/>
      <arg name="rows" type="aa{sv}" direction="out"/>
      <arg name="meta" type="a{sv}" direction="out"/>
    </method>

    <!--
      Noise:
      @query: See above; it takes no `by`, and always has local hits.
      @rows: One for each CPU that is asked about.
      @meta: See above.

      All that interrupted each CPU. Where local hits were not recorded, a value that would be 0
      is absent. A row has:
        cpu                u
        interrupts         t      The hardware interrupts that ipid saw, IPIs included.
        kernel_interrupts  t      Those that /proc/interrupts counted in the same period.
        stolen_ns, max_ns  t      As for Top.
        kinds              a{sv}  Under the name of each kind: hits, stolen_ns and max_ns.
        victim             s      The task that was hit most often.
        vm                 s      The virtual machine of `victim`.
        mostly             a{sv}  The sender and cause that took most time: comm, unit, cause,
                                  namespace, pod_name,
                                  hits, stolen_ns, and function for a local hit other than preempt.
    -->
    <method name="Noise">
      <arg name="query" type="a{sv}" direction="in"/>
      <arg name="rows" type="aa{sv}" direction="out"/>
      <arg name="meta" type="a{sv}" direction="out"/>
    </method>

    <!--
      Events:
      @query: See above; it takes no `by`. With whole (b), an answer in time order has any
              number of rows, and each has time_ns (t), the exact time_usec.
      @rows: One for each hit that was kept singly.
      @meta: See above and below.

      Single hits, oldest first. A limit without a sort keeps the latest. An answer has at most
      100,000 rows. A row has every field, and:
        time_usec   t   When it was sent.
        sender_cpu  u
        pid         u   The sending process.
        tid         u   The sending thread.
        ipi         b   Whether it took an IPI of its own.
        delay_ns    t   From the send to the handler's entry.
        stolen_ns   t
        osnoise_ns  t
        stack       as  The sender's kernel functions, innermost first.
        elapsed_ns  t   From the start of a local hit or work item to its end, with what nested in it.
        exit_ns     t   On a virtual CPU: how long its guest was out, from the exit before the hit.
        user_stack  as  The frames in the sender's program, innermost first; see docs/user-stacks.md.

      The meta adds:
        kept_hits      t  The matching hits in the window that were kept singly.
        dropped_hits   t  Those that were only counted. If there are any, truncated is true.
        follow_cursor  s  On the last page, without a sort. Passed as cursor, it gives every hit
                          stored since, whatever the limit. It outlasts a restart of the daemon.
    -->
    <method name="Events">
      <arg name="query" type="a{sv}" direction="in"/>
      <arg name="rows" type="aa{sv}" direction="out"/>
      <arg name="meta" type="a{sv}" direction="out"/>
    </method>

    <!--
      Why:
      @query: See above; it takes no `by`.
      @rows: One for each cause, most hits first.
      @meta: See above.

      What is behind the hits, and what to change. A row has:
        cause        s
        hits         t
        ipis         t
        stolen_ns    t
        cpus         s       The CPUs that were hit, such as "2-3".
        senders      aa{sv}  The five with most hits: comm, unit, pod, container, via, pid, hits,
                             namespace, pod_name, container_name.
                             One of local hits also has kind, function and irq.
        chain        s       From the first of them to the CPUs that it hit.
        stack        as      The commonest stack that was kept, innermost first.
        explanation  s
        remedy       s       With the first sender's IRQ, thread, unit and CPUs filled in.
        settings     aa{sv}  Each file that the remedy concerns, and its present value if it can
                             be read. An empty list has the type as.
        interrupts   t
        rate         d       Hits for each second that was watched.
        period_ns    t       Only if the hits come at regular times.
        callers      aa{sv}  The eight with most hits: caller, hits, calls and user_stack.
        callers_note s       Why some hits or all have no caller.
        sampled      b       Only some of the hits have one.

      meta also has waiting (aa{sv}): the work items that have waited 1 s or more for their CPU and
      still do. It is empty for a window that has ended. An item has the fields, and:
        time_usec     t  When it was queued.
        waited_ns     t
        isolated      b
        pid           u
        sender_hangs  b  Absent if that is not known.
        release       s  A shell command that lets the CPU's kworkers run.
    -->
    <method name="Why">
      <arg name="query" type="a{sv}" direction="in"/>
      <arg name="rows" type="aa{sv}" direction="out"/>
      <arg name="meta" type="a{sv}" direction="out"/>
    </method>

    <!--
      Explain:
      @query: One stall or several, and optionally cpu and isolated. It takes no window and no filter.
      @rows: One for each stall and CPU, in the order asked.
      @meta: See above. The window reaches from the first stall to the last. The coverage is
             complete if every row is.

      All that had the CPU during a stall. The daemon then stores those hits and their neighbours,
      so the same question has the same answer later. The keys of the query:
        at_ns, at_usec  t   The stall's start, in either unit.
        took_ns         t   Its length, if known.
        stalls          as  In place of those: up to 1,000 times "AT_NS TOOK_NS CPU". An unknown
                            length is 0. The CPU "-" stands for those of the query.
        within_ns       t   The slack on either side. Default: 20000.
        clock           s   That of the start: realtime (the default), monotonic, boottime or tai.
      With `vm` or `vcpu`, a stall is looked for where those virtual CPUs were hit before and after it.
      With neither those nor `cpu`, it is on each isolated CPU. A row has:
        time_usec, time_ns  t   Its start, on the realtime clock.
        cpu                 u
        took_ns             t
        explained_ns        t   The sum of the shares; took_ns at most.
        complete            b   No hit is missing.
        state               s   If complete, interrupted or quiet; else not-watched, lost or not-kept.
        note                s   Why it is not complete.
        cause, culprit      s   Of the sender with the largest share. Absent if that is less than a
                                tenth of took_ns, or less than half in a row that is not complete.
        suspect_cause, suspect
                            s   The same; but in a complete row, however small the share is.
        victim, victim_unit, victim_namespace, victim_pod_name, vm
                            s   Of the longest hit of that sender; and so is
        vcpu                u
        exit_ns             t   The longest of the hits that have a share, if all of them have one.
        interruptions   aa{sv}  Rows of Events in the order of their starts, each also with
                                offset_ns (x), from the stall's start to its own, and share_ns (t).
                                At most the 100 with the largest shares.
        omitted_hits        t   The rest,
        omitted_ns          t   and the sum of their shares.
    -->
    <method name="Explain">
      <arg name="query" type="a{sv}" direction="in"/>
      <arg name="rows" type="aa{sv}" direction="out"/>
      <arg name="meta" type="a{sv}" direction="out"/>
    </method>

    <!--
      Histogram:
      @query: See above. `of` (s) is stolen, the default, delay, gap or time.
      @rows: One for each bin or interval, in rising order.
      @meta: See above and below.

      How the hits' times are spread. `delay` runs from the send to the handler's entry, and `gap`
      from the previous hit on that CPU, whoever sent it; for a local hit, from the previous one of
      its kind. A row has:
        from   t  Nanoseconds: 0 or a power of two.
        to     t  The next power of two, which the bin does not include.
        count  t
      and meta has:
        of          s
        count       t  The hits in the histogram.
        unmeasured  t  The hits for which that time is unknown.
        p50_ns, p99_ns, p999_ns
                    t  The `to` of the bin that holds the 50th, 99th and 99.9th percentile.
        max_ns      t  The exact maximum.

      With `of` set to time, the hits in each interval of the window. A row has:
        from, to       t  Microseconds from the Unix epoch.
        count          t  Absent if no CPU that was asked for was watched in the interval.
        observed_usec  t  As in coverage, for this interval.
        complete       b
      and meta has `of`, `count` and interval_usec (t).

      Only time takes `by`, and only ["cpu"]. There is then one row for each CPU, with:
        cpu     u
        count   t   In the whole window; absent if the CPU was not watched in it.
        counts  at  The hits in each interval. Intervals end at multiples of interval_usec.
        states  s   A letter for each interval: c, complete; i, incomplete; u, not watched.
    -->
    <method name="Histogram">
      <arg name="query" type="a{sv}" direction="in"/>
      <arg name="rows" type="aa{sv}" direction="out"/>
      <arg name="meta" type="a{sv}" direction="out"/>
    </method>

    <!--
      Cpus:
      @query: See above.
      @rows: One for each CPU.
      @meta: See above.

      The state of each CPU. A row has:
        cpu          u
        online       b
        watched      b
        isolated     b
        isolated_by  as  Any of isolcpus, nohz_full, cpuset, kubelet and config.
        hits         t   In the window; absent for a CPU that is not watched.
        ipis         t   The IPIs that ipid traced in the window.
        kernel_ipis  t   Those that /proc/interrupts counted in the same period.
        interrupts   t   As for Top.
    -->
    <method name="Cpus">
      <arg name="query" type="a{sv}" direction="in"/>
      <arg name="rows" type="aa{sv}" direction="out"/>
      <arg name="meta" type="a{sv}" direction="out"/>
    </method>

    <!--
      Alerts:
      @query: See above; it takes no `by`, and adds rule (s), a list of globs.
      @rows: One for each alert, with the keys of the Alert signal.
      @meta: See above, and follow_cursor as for Events.

      Past alerts of every kind, in the order of raising. A limit without a sort keeps the latest.
      The filters match an alert's top sender.
    -->
    <method name="Alerts">
      <arg name="query" type="a{sv}" direction="in"/>
      <arg name="rows" type="aa{sv}" direction="out"/>
      <arg name="meta" type="a{sv}" direction="out"/>
    </method>

    <!--
      Rules:
      @query: rule (s), a list of globs; sort, limit and cursor. The rest choose nothing.
      @rows: One for each rule in force.
      @meta: See above.

      A row has:
        rule         s
        source       s   built-in, config or bus: whichever last set or amended it.
        cpus         s   isolated, all or a CPU list.
        hits, stolen_ns, single_ns, osnoise_ns
                     t   The thresholds that it has.
        new          b
        stuck        b   It fires on work that has not started for 10 s, whose sender may hang.
        waiting      b   It fires on such work whose sender does not wait for it.
        grace_ns     t
        active       s   As it was written. Absent for always.
        routine      b
        window_ns    t
        cooldown_ns  t
        priority     s   Such as warning.
        ipis_only    b   It leaves out hits that needed no IPI.
        filters      as  One for each glob, such as "IgnoreVictim=[idle]".
        unmatchable  s   Present if one of them can match nothing. It is among the notes too.

      meta also has mutes (aa{sv}), those in force: since_usec (t), until_usec (t) and, unless it
      is for all, rule (s) and cpus (s).
    -->
    <method name="Rules">
      <arg name="query" type="a{sv}" direction="in"/>
      <arg name="rows" type="aa{sv}" direction="out"/>
      <arg name="meta" type="a{sv}" direction="out"/>
    </method>

    <!--
      Counters:
      @query: See above, but with no window, and no fields beside cpu, kind, cause and unit.
      @rows: As for Top, by default with those four fields and in the order of their first hits.
      @meta: See above; since_usec is when the daemon started.

      Exact totals since the daemon started. They are kept in memory: retention and a failing
      disk never lower them, and the call writes nothing. No row ever falls or goes. Only the
      default order is sure to stay the same from one page to the next.

      A unit loses what differs from run to run, as in "session-*.scope". Past a limit, new units
      and then new causes are "[other]". docs/prometheus.md has both rules.

      meta also has version, source, dialect, features, watched_cpus and isolated_cpus, as in
      Status, and:
        possible_cpus    s
        vcpu_cpus        s      From a daemon: the CPUs that a virtual CPU is pinned to.
        paused           b      Tracing is interrupted now.
        unwatched_usec   t      How long it has been interrupted, in all.
        has_times        b      Hits are timed, or were at some point.
        has_ipis         b      False for a capture without send events.
        untraced_by_cpu  a{sv}  untraced_ipis (t) under the number of each CPU that has any.
        noise_cpus       s      The CPUs whose local hits are being recorded.

      An answer with local hits has these too. They ignore every filter but cpu, and each a{sv} is
      keyed like untraced_by_cpu:
        duration_edges_ns         at     The upper edges of a histogram's buckets, inclusive.
        durations_by_cpu          a{sv}  Timed hits in each bucket, then those past the last (at).
        has_kernel_counts         b      Whether the next two are known.
        kernel_interrupts_by_cpu  a{sv}  What all rows of /proc/interrupts counted (t).
        unseen_by_cpu             a{sv}  Those of them that ipid did not see, IPIs included (t).
        lost_local_by_cpu         a{sv}  Lost events of local hits (t).
        workloads                 aa{sv} The hits that came from pods: cpu, namespace, workload, hits
                                         and stolen_ns.
    -->
    <method name="Counters">
      <arg name="query" type="a{sv}" direction="in"/>
      <arg name="rows" type="aa{sv}" direction="out"/>
      <arg name="meta" type="a{sv}" direction="out"/>
    </method>

    <!--
      SetRule:
      @name: 1 to 64 letters, digits, "-", "_" and ".".
      @rule: The keys of a [Rule] section, in any letter case, such as Hits=20, Window="1min".
             A value is text, a number, a boolean or a list of text. A time needs its unit.

      Puts a rule in force in place of any of that name, over reloads, until the daemon stops.
      Keys that are left out have their defaults, which for a built-in rule are its own.

      Fails with AccessDenied for anyone but root, with InvalidArgs for a bad rule, and with
      LimitsExceeded past 256 changed rules. A failure leaves the old rule in force.
    -->
    <method name="SetRule">
      <arg name="name" type="s" direction="in"/>
      <arg name="rule" type="a{sv}" direction="in"/>
    </method>

    <!--
      RemoveRule:
      @name: A rule that is built in, from the config or from SetRule.

      Takes it out of force, over reloads, until the daemon stops or SetRule sets it again.
      Fails as SetRule does; an unknown name is InvalidArgs.
    -->
    <method name="RemoveRule">
      <arg name="name" type="s" direction="in"/>
    </method>

    <!--
      Mute:
      @mute: duration_ns (t), at most 7 days; and to narrow it, rule (s or as), globs, and cpu (s),
             a CPU list.

      Those rules count no hits on those CPUs from now on, for that long, even over a restart. It
      takes the place of a mute with the same rule and cpu. A duration of 0 only ends that mute; or,
      with neither key, every mute. Rules lists the mutes in force.

      Fails with AccessDenied for anyone but root, with InvalidArgs for a glob that matches no rule
      in force, and with LimitsExceeded past 64 mutes in force.
    -->
    <method name="Mute">
      <arg name="mute" type="a{sv}" direction="in"/>
    </method>

    <!--
      Status:
      @status: The daemon's state.

      Among its keys:
        version         s
        source          s      live, or capture for a replayed file.
        backend         s      The live source: bpf or tracefs.
        backend_note    s      Why that is not the one which Source= prefers.
        dialect         s      Which of the kernel's events are in use, such as csd.
        features               What this kernel and configuration allow.
        watched_cpus    s      A list as the kernel writes it, such as "2-3".
        isolated_cpus   s
        events          t      Trace events read.
        lost_events     t
        noise_cpus      s      The CPUs whose local hits are recorded.
        lost_local_events
                        t      Lost events of local hits, which lost_events leaves out.
        database_bytes  t
        host_facts      a{sv}  As of the daemon's start: name, model, firmware, processor, online_cpus,
                               smt, clocksource, kernel and cmdline (s), and boot_usec (t).
        coverage        a{sv}  As in meta.
    -->
    <method name="Status">
      <arg name="status" type="a{sv}" direction="out"/>
    </method>

    <!--
      Mark:
      @time_usec: A moment to pass as since_usec or until_usec.

      Reads the kernel's buffers and closes the current bucket, so that a window that starts or
      ends at this moment needs no rounding. Call it before and after a test run.
    -->
    <method name="Mark">
      <arg name="time_usec" type="t" direction="out"/>
    </method>

    <!--
      Backup:
      @database: A read-only descriptor of an SQLite file without a name.

      A consistent copy of the database, with every hit up to the call. Keep the descriptor open
      until all is read, and then close it: there is only one copy at a time. Other users' calls
      wait for it, and after 30 s it is emptied for them, so compare what was read with the size
      that it had. Fails with LimitsExceeded while the same user awaits or holds a copy.
    -->
    <method name="Backup">
      <arg name="database" type="h" direction="out"/>
    </method>

    <!--
      Alert:
      @alert: What fired.

      A rule fired. It has the fields and the pid (u) of the sender with most of its hits, and:
        rule        s  The rule's name.
        time_usec   t
        cpu         u
        condition   s  What was met: hits, stolen, single, osnoise, new, stuck or waiting.
        hits        t  The hits that this alert counts.
        stolen_ns   t  Their time.
        osnoise_ns  t  The most that the osnoise tracer measured for one of them.
        held_back   b  It sums up the hits of a cooldown.
        message     s  As in the journal.
        priority    s  The same, such as warning.
    -->
    <signal name="Alert">
      <arg name="alert" type="a{sv}"/>
    </signal>
  </interface>
</node>
