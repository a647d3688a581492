ipid.conf(5)

; SPDX-License-Identifier: GPL-2.0-or-later

# NAME

ipid.conf - settings and alert rules of ipid

# SYNOPSIS

_/etc/ipid/ipid.conf_++
_/etc/ipid/ipid.conf.d/\*.conf_

# DESCRIPTION

*ipid*(8) reads these INI files in that order. All are optional. Test them with
*ipid --check-config* and apply them with *systemctl reload ipid*.

Sections and keys take any letter case. *#* and *;* start a comment. The last
value of a key wins, but lists of globs and *Active=* add up.

_LIST_ is CPUs, such as 2-3,6 or 4-N. _TIME_ needs a unit: 20us, 10s, 5min, 7d,
1y. So does _SIZE_: 64K, 512M, 1G. _BOOL_ is yes or no.

# [DAEMON]

*Source=*_WHICH_
	Where events come from: *bpf*, *tracefs* or *auto*. The default, *auto*, takes
	BPF where the kernel has what it needs, and else tracefs. A change waits for
	a stop and a start.

*CPUs=*_LIST_|*isolated*|*all*
	The CPUs to watch. The default, *isolated*, follows the isolated CPUs and
	those that a virtual CPU is pinned to. It watches all where none is isolated.

*Isolated=*_LIST_
	CPUs to treat as isolated, beside those of isolcpus, nohz_full, cpuset
	partitions and the kubelet.

*Stacks=*_BOOL_
	Take the sender's stack, which narrows down the cause. Default: yes.

*UserStacks=*_BOOL_|_GLOBS_
	Unwind the sender's own stack too, so that hits have a caller: for all senders, or
	for those in these units, such as gateway.service. It needs the BPF source. Default: no.

*UserStackRate=*_N_
	The most user stacks to copy in a second, from 1 to 1000. Default: 100.

*Cost=*_BOOL_
	Trace the receiving CPU too, for victims and times. Default: yes. A change
	takes effect at the next restart.

*Noise=*_WHERE_
	On which of the watched CPUs to record local hits: ticks, timers, device
	interrupts, softirqs, NMIs and stray tasks. *isolated*, the default, *all* or *no*.
	*Cost=no* turns them off too. A reload applies a change, unless tracing began without them: then
	they wait for a stop and a start.

*BufferSize=*_SIZE_|*auto*
	The trace buffer of each CPU that is not isolated. Default: auto. A change
	takes effect at the next restart, or with BPF after a stop and a start.

*FlightRecorderSize=*_SIZE_
	The most memory for every recent hit, from 1M to 1G. Default: 16M, which
	holds a minute of 32 CPUs that tick at 1,000 Hz.

*Retention=*_TIME_
	How long the history is kept. Default: 1y.

*MaxDatabaseSize=*_SIZE_
	The most disk space for the database. At the limit, fine detail is deleted
	before totals. Default: 512M.

# [RULE NAME]

A rule fires for a CPU when hits that pass its filters meet any of its
conditions. A later section of the same name amends it.

Six are built in, for the isolated CPUs: *isolated-ipi* and *isolated-device-irq*,
for an IPI or a device's interrupt to a busy one; *isolated-wakeup*, for ten
wake-ups by IPI in a minute on an idle one; *isolated-stray-task*; *stuck-work*,
for work that has waited 10 s and whose sender may hang; and *waiting-work*, a
notice for such work that no one waits for.

## Conditions

*Hits=*_N_
	At least _N_ hits fall inside *Window=*.

*Stolen=*_TIME_
	The hits inside the window took that long in all.

*Single=*_TIME_
	One hit took that long.

*OSNoise=*_TIME_
	The osnoise tracer, while rtla runs it, measured that much for one hit.

*New=*_BOOL_
	A sender (a comm, unit and function) hits that CPU for the first time.

## Filters

*Kind=*, *Function=*, *Callsite=*, *Context=*, *Comm=*, *Cgroup=*, *Unit=*, *Pod=*, *Container=*, *Via=*, *Cause=*, *Victim=*, *IRQ=*, *Woken=*, *VictimUnit=*, *Caller=*, *Namespace=*, *PodName=*, *ContainerName=*, *VictimPod=*, *VictimNamespace=*, *VictimPodName=*, *VM=*, *VCPU=*
	Globs, separated by commas. The hit's field must match one of them. *ipictl*(1)
	describes the fields. A lone - matches an unknown value, and an empty value
	clears the list.

*IgnoreKind=*, *IgnoreFunction=*, *IgnoreCallsite=*, *IgnoreContext=*, *IgnoreComm=*, *IgnoreCgroup=*, *IgnoreUnit=*, *IgnorePod=*, *IgnoreContainer=*, *IgnoreVia=*, *IgnoreCause=*, *IgnoreVictim=*, *IgnoreIRQ=*, *IgnoreWoken=*, *IgnoreVictimUnit=*, *IgnoreCaller=*, *IgnoreNamespace=*, *IgnorePodName=*, *IgnoreContainerName=*, *IgnoreVictimPod=*, *IgnoreVictimNamespace=*, *IgnoreVictimPodName=*, *IgnoreVM=*, *IgnoreVCPU=*
	A hit that matches one of these globs is left out.

*All=*_BOOL_
	Count local hits too. Default: no, unless *Kind=* or *Cause=* names a local one
	exactly.

## Other keys

*CPUs=*_LIST_|*isolated*|*all*
	Where the rule applies. Default: isolated.

*Window=*_TIME_
	The period over which *Hits=* and *Stolen=* add up. Default: 10s.

*Cooldown=*_TIME_
	How long the rule stays silent after an alert, for that CPU and sender.
	Default: 5min.

*Grace=*_TIME_
	Stay silent for this long after the victim, or on an idle CPU the woken task,
	arrives on the CPU. Default: 0.

*Active=*_TIMES_
	Count hits only on these days and at these local times, such as
	Mon-Fri 09:00-17:30, or Sat,Sun, or 22:00-06:00. An empty value clears them.
	Default: always.

*Routine=*_BOOL_
	With no, leave out what placing or ending a task brings, and count the wake-ups
	and kicks of one action once. Default: yes, but no in the built-in rules.

*Priority=*_LEVEL_
	In the journal: emerg, alert, crit, err, warning, notice, info or debug.
	Default: warning.

*Enabled=*_BOOL_
	Default: yes.

# EXAMPLE

```
[Daemon]
Isolated=1

[Rule isolated-ipi]
IgnoreComm=turbostat

[Rule msr]
Function=__rdmsr*
Hits=100
```

# SEE ALSO

*ipid*(8), *ipictl*(1), the commented example _/usr/share/doc/ipid/ipid.conf_,
and _/usr/share/doc/ipid/docs/configuration.md_.
