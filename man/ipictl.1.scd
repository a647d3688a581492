ipictl(1)

; SPDX-License-Identifier: GPL-2.0-or-later

# NAME

ipictl - say who interrupts which CPU

# SYNOPSIS

*ipictl* _VERB_ [_OPTION_]...++
*ipictl check* [_OPTION_]... [*--* _COMMAND_...]++
*ipictl diff* [_OPTION_]... _BEFORE_ [_AFTER_]

# DESCRIPTION

*ipictl* asks *ipid*(8), which answers root and the group *ipid*, or it reads a
database or a capture. A _hit_ is one interruption of one CPU. A _sent_ hit is a
request from another CPU or task, and most take an inter-processor interrupt
(IPI). A _local_ hit starts on the CPU itself: a tick, a timer, a device's
interrupt, a softirq, an NMI or another task's turn. Every answer says whether
events were lost or time went unwatched.

Options stand before or after the verb, and are not abbreviated.
*ipictl* _VERB_ *--help* lists those that a verb takes, with examples.

# VERBS

*top*
	Who hits which CPU. On a terminal it is live: *?* lists the keys, *q* quits.

*noise*
	For each CPU, all that interrupted it by kind, the time that it lost, and who
	took most. It says whether the kernel counted interrupts that ipid did not see.
	On a terminal it is live, like *top*.

*events*
	Single hits; with *--json* or *--csv*, each with its stack.

*why*
	For each cause: the senders, a typical stack, and what to change. The
	commands in a remedy are filled in for the largest sender. First comes any
	work that still waits for its CPU, and how to release it.

*explain*
	All that had the CPU during a stall, in order, with shares that add up and
	the part that is not explained. It tells a quiet moment from one that was not
	kept or not watched. A file of stalls ends with a summary by cause.

*hist*
	How long hits take, how far apart they are, and when they come.

*cpus*
	Which CPUs are watched and isolated, and their IPIs beside the kernel's count.

*alerts*
	What the rules have raised.

*rules*
	The alert rules in force, and where each came from.

*mute*
	Silence alerts for a time; with no option, list the mutes. Hits are still
	recorded. A mute needs root, and lasts over a restart.

*status*
	What ipid can see, and whether it has lost anything.

*doctor*
	What in this machine's set-up lets noise in, and the fix. Needs no daemon.
	If one runs, its history of the window ranks the fixes.

*check*
	Whether the hits stay within a budget: in the window, or exactly while
	_COMMAND_ runs. It waits for a service that is restarting. If the service
	is stopped, root gets a private daemon for the command. Only with *--all*
	does it judge local hits too.

*qualify*
	Spins on the chosen CPUs, explains each gap in that loop, runs *doctor*, and
	gives a verdict and a report to sign. It warns before it takes a CPU that is
	in use. If the service is stopped, root gets a private daemon.

*diff*
	What changed, as rates. Each side is a database, a folder of them, a capture, or a window
	such as 2h..1h. Given only a time, such as 14:30, it compares the period since
	then with an equally long one before. A lone file is compared with the daemon's last hour.
	The hits of ipid's own start are left out.

*export*
	A report, a trace, flame-graph stacks or a copy of the database.

*metrics*
	Counters for Prometheus. _ipid-exporter.service_ serves them.

# OPTIONS

## Source

*--db* _FILE_
	Read a database instead of asking the daemon. For *top*, *noise*, *why* and
	*diff* it can be repeated or name a folder, to ask many hosts as one. Coverage
	is then by host, and a file that cannot be read makes the answer incomplete.

*--from* _CAPTURE_
	Read a trace.dat, or the text of trace-cmd report, tracefs or perf script.
	Needs no root and no daemon. For standard input, give -.

*--config* _FILE_
	With *--from*: an *ipid.conf*(5), for *Isolated=* and rules.

## CPUs and time

*--isolated*
	Only CPUs that were isolated at the time.

*--cpu* _LIST_
	Only these CPUs, such as 2-3,6 or 4-N.

*--since* _TIME_, *--until* _TIME_
	The window: 5min, today, 03:10, '2026-12-25 03:10' or @1798168200. The
	default is the last hour, or all of a file. After *--since*, an end such as
	+1ms counts from it.

*--min-stolen* _TIME_
	For *top*, *events* and *why*: only hits that stole at least this long.

## Filters

*--all*
	Take in local hits too. Without it, an answer has only sent hits, unless
	*--kind* or *--cause* names a local one exactly; a glob does not. The last
	line says how many were left out. *noise* always has them.

Each of the others takes globs, separated by commas. Repeats add up, and a lone - matches an
unknown value. These are also the fields of *--by* and of rules.

*--kind* _GLOBS_
	Sent: call, resched, irq_work, work or other. Local: tick, timer, irq, softirq,
	nmi, preempt or fault.

*--function* _GLOBS_
	What the CPU was made to run.

*--callsite* _GLOBS_
	The kernel function that sent it.

*--context* _GLOBS_
	task, softirq, hardirq or nmi, on the sending CPU.

*--comm* _GLOBS_
	The sending thread's name; [softirq], [hardirq] or [nmi] from an interrupt.

*--cgroup* _GLOBS_, *--unit* _GLOBS_, *--pod* _GLOBS_, *--container* _GLOBS_
	The sender's cgroup path, and the systemd unit, pod UID and container ID in it.

*--via* _GLOBS_
	The work item, timer, handler or softirq that sent it.

*--cause* _GLOBS_
	An id from the cause catalogue, or unknown.

*--victim* _GLOBS_
	The task that was running on the CPU, or [idle].

*--irq* _GLOBS_
	The number of a device interrupt.

*--woken* _GLOBS_
	The task that a wake-up was for.

*--victim-unit* _GLOBS_
	The victim's systemd unit.

*--namespace* _GLOBS_, *--pod-name* _GLOBS_, *--container-name* _GLOBS_
	The sender's names in Kubernetes.

*--victim-pod* _GLOBS_, *--victim-namespace* _GLOBS_, *--victim-pod-name* _GLOBS_
	The UID and the names of the victim's pod.

*--vm* _GLOBS_, *--vcpu* _GLOBS_
	The virtual machine that was hit, and the number of its virtual CPU. *explain*
	takes these two in place of *--cpu*.

*--caller* _GLOBS_
	The sender's innermost function outside libc and the allocators. It needs
	*UserStacks=* in *ipid.conf*(5).

*--host* _GLOBS_
	With *--db*, for *top*, *noise*, *why* and *diff*: the host that recorded it.
	That is the name in the database, or else that of the file, as in
	trade-01.db or trade-01/ipid.db. Rules do not have it.

*--pid* _LIST_, *--tid* _LIST_
	For *top*, *events* and *why*: the numbers of sending processes or threads. They
	go by single hits, and the answer says if some were not kept.

Each filter has an opposite, which leaves out the hits that match. The answer says
how many. A filter that can match nothing, such as a misspelt cause, gets a note.

*--ignore-kind* _GLOBS_, *--ignore-function* _GLOBS_, *--ignore-cause* _GLOBS_, *--ignore-irq* _GLOBS_
	By what the hit was.

*--ignore-callsite* _GLOBS_, *--ignore-context* _GLOBS_, *--ignore-via* _GLOBS_, *--ignore-caller* _GLOBS_
	By how it was sent.

*--ignore-host* _GLOBS_
	By the host that recorded it.

*--ignore-pid* _LIST_, *--ignore-tid* _LIST_
	By the sending process or thread.

*--ignore-comm* _GLOBS_, *--ignore-cgroup* _GLOBS_, *--ignore-unit* _GLOBS_, *--ignore-pod* _GLOBS_, *--ignore-container* _GLOBS_
	By its sender.

*--ignore-victim* _GLOBS_, *--ignore-victim-unit* _GLOBS_, *--ignore-woken* _GLOBS_
	By the task that it hit or woke.

*--ignore-namespace* _GLOBS_, *--ignore-pod-name* _GLOBS_, *--ignore-container-name* _GLOBS_
	By its sender's names in Kubernetes.

*--ignore-victim-pod* _GLOBS_, *--ignore-victim-namespace* _GLOBS_, *--ignore-victim-pod-name* _GLOBS_, *--ignore-vm* _GLOBS_, *--ignore-vcpu* _GLOBS_
	By the pod or the virtual machine that it hit.

## Output

*--by* _FIELDS_
	Group by these: cpu, any of the filters' fields, pid, tid or stack.
	*noise* and *why* take only host.

*--sort* _COLUMN_
	A key or heading. +_COLUMN_ ascends and -_COLUMN_ descends.

*--limit* _N_
	At most _N_ rows; 0 is all. Only a table on a terminal has a default limit.

*--json*, *--csv*
	Print one JSON object, or CSV with a header. Tables are not for scripts.

*--once*
	Print one answer and exit.

*-h*, *--help*
	Print the verbs, or one verb's options and examples.

*-V*, *--version*
	Print the version.

## For events and alerts

*--follow*
	Print new rows as they come.

## For alerts, rules and mute

*--rule* _GLOBS_
	Only these rules.

## For explain

*--at* _TIME_
	When the stall began, such as 03:10:07.123004 or @1798271396.467859. A bare
	count of seconds, milli-, micro- or nanoseconds is told by its size.

*--took* _TIME_
	How long it lasted. With *--spikes*, for the lines that do not say.

*--spikes* _FILE_
	A file of stalls, or - for standard input: lines of _TIME_ [_DURATION_] [_CPU_],
	CSV with a header, the output of *cyclictest --spike*, or log lines that start
	with a time.

*--within* _TIME_
	The slack on either side of a stall. The default is 20us.

*--clock* *realtime*|*monotonic*|*boottime*|*tai*
	The clock that the times were read from. The default is *realtime*.

## For qualify

It also takes *--max-single*, for the longest gap that passes, and *--output*, for
the report in HTML.

*--duration* _TIME_
	How long to spin.

*--threshold* _TIME_
	The shortest gap that counts. The default is 10us, or *--max-single* if that is
	less.

## For mute

*--for* _TIME_
	How long, at most 7d. *--rule* and *--cpu* narrow the mute. 0 ends the mute of
	just those; or, with neither, every mute.

## For hist

*--of* *stolen*|*delay*|*gap*|*time*
	*stolen*, the default, is the time that each hit took from the CPU. *delay* is
	the time from the send to the handler, and *gap* the time since that CPU's
	previous hit. *time* counts the hits in each interval of the window.

## For check

*--max-hits* _N_, *--max-ipis* _N_, *--max-stolen* _TIME_
	The budget, for all the chosen CPUs together.

*--max-single* _TIME_
	No one hit may take longer.

*--max-interrupts* _N_
	At most _N_ hardware interrupts, IPIs included. It implies *--all*.

*--skip-start* _TIME_, *--skip-end* _TIME_
	Do not judge this much after _COMMAND_ starts, and before it ends. The answer
	says how many hits that leaves out.

## For export

*--format* *perfetto*|*folded*|*html*|*db*
	Trace JSON, stacks for a flame graph, one self-contained page, or a
	consistent copy of the database. The default follows the file's extension.

*--output* _FILE_
	The file to write. The default, -, is standard output.

## For doctor

*--emit* *sh*|*systemd*|*tuned*|*cmdline*
	Print the fixes as a shell script, a service, a tuned profile or one line of
	boot parameters. Nothing is changed. Standard error says what is left out.

*--risky*
	Also emit the fixes that can hang the machine, break a program or switch a
	safeguard off.

## For metrics

*--textfile* _FILE_
	Replace this file in one step, for node_exporter.

*--listen* _ADDRESS_
	Serve HTTP on HOST:PORT. A bare PORT is on loopback.

# EXIT STATUS

0 for an answer, even an empty or incomplete one, 1 for a failure, 2 for wrong
usage. Running out of memory is a failure, and what was printed before it is not
a whole answer.

*check* exits with 0 within the budget, 2 over it, and 3 when it cannot tell:
incomplete coverage, a filter that can match nothing, a failing command, wrong
usage or any error. *qualify* exits in the same way.

# ENVIRONMENT

*TMPDIR*
	Where *--from*, *check*, *qualify* and *export* keep temporary files.

*IPID_SOCKET*
	Ask the daemon on the socket at this path, in place of the system bus; see *ipid*(8).

*NO_COLOR*
	Turns off the colours of the live screen.

# FILES

_/var/lib/ipid/ipid.db_
	The daemon's database.

_/etc/default/ipid-exporter_
	*LISTEN=*_ADDRESS_ for _ipid-exporter.service_. The default is 9742.

# EXAMPLES

```
ipictl top --isolated
ipictl noise --isolated
ipictl why --all --cpu 2
ipictl events --since 03:10 --until 03:11
ipictl top --from trace.dat --by unit --json
ipictl check --isolated --max-ipis 0 --skip-start 1s --skip-end 500ms -- ./latency-test
ipictl explain --cpu 3 --at 03:10:07.123004 --took 40us
ipictl qualify --isolated --duration 10min --max-single 20us --output host.html
ipictl diff old-kernel.db new-kernel.db
ipictl export --isolated --output report.html
```

# SEE ALSO

*ipid*(8), *ipid.conf*(5), and _/usr/share/doc/ipid/docs/ipictl.md_, which
describes each verb's answer.
