ipid(8)

; SPDX-License-Identifier: GPL-2.0-or-later

# NAME

ipid - record who interrupts isolated CPUs

# SYNOPSIS

*ipid* [_OPTION_]...

# DESCRIPTION

*ipid* reads the kernel's tracepoints for all that takes an isolated CPU from its
task: inter-processor interrupts (IPIs), work items, ticks, timers, devices and
other tasks. It records who was behind each and what it cost, keeps that history
in SQLite, and alerts through the journal and D-Bus. Ask it with *ipictl*(1).

It needs root, stays in the foreground, and normally runs as _ipid.service_.
It sends no IPI while it runs, reloads or is upgraded by a reload. Starting and
stopping do, because the kernel patches its code to switch events on and off. A
restart can send a few, as systemd sets up the unit's sandbox.

# OPTIONS

*--config* _FILE_
	Read _FILE_, _FILE.d/\*.conf_ and the _causes.d_ beside it, instead of those
	in _/etc/ipid_.

*--db* _FILE_
	The database.

*--cpus* _LIST_|*isolated*|*all*
	The CPUs to watch. Overrides *CPUs=* in *ipid.conf*(5).

*--noise* *isolated*|*all*|*no*
	Where to record local hits, in place of *Noise=*.

*--no-bus*
	Do not connect to D-Bus. Query with *ipictl --db*.

*--duration* _TIME_
	Stop after _TIME_, such as 30s.

*--from* _CAPTURE_
	Replay a capture into *--db* and exit. Needs no root, and reads no config
	but that of *--config*.

*--keep-all*
	With *--from* or *--no-bus*: store every hit singly, not a sample, so that
	*ipictl explain* can answer from the database.

*--check-config*
	Test the config and exit. A filter that can match nothing gets a warning, and the
	status stays 0.

*--cpu-count* _N_
	With *--check-config*: test it for a machine of _N_ CPUs, and not for this one.

*--reload* _PID_
	Test the config, send SIGHUP to that daemon, and exit. The unit runs this for
	*systemctl reload*.

*--cleanup*
	Remove what a killed *ipid* left in the kernel, and exit.

*-h*, *--help*
	Print the options.

*-V*, *--version*
	Print the version.

# SIGNALS

*SIGHUP* (*systemctl reload*)
	Read the config again. After an error the old one stays. If the program on
	disk is new and accepts the config, it takes over in the same process, with no
	gap; but not with *--duration*.

*SIGUSR1* (*systemctl restart*)
	Exit, but leave tracing switched on. The next daemon reads what the kernel
	recorded meanwhile, so there is no gap.

*SIGTERM*, *SIGINT* (*systemctl stop*)
	End the tracing and exit.

# EXIT STATUS

0 for success, 1 for a failure or a bad config, 2 for wrong usage. As a service it
exits with 3 if the kernel does not let it trace, and systemd does not try again.

# ENVIRONMENT

*IPID_SOCKET*
	Answer *ipictl* on a socket at this path, in place of the system bus. The
	daemon's user and group may connect, and only root may change rules.

*IPID_HOST_NAME*
	The host's name, for a container that has a name of its own.

# FILES

_/etc/ipid/ipid.conf_, _/etc/ipid/ipid.conf.d/\*.conf_
	Settings and alert rules; see *ipid.conf*(5).

_/etc/ipid/causes.d/\*.conf_
	Additions to the catalogue of causes.

_/var/lib/ipid/ipid.db_
	The history. Removing or purging the package keeps it.

_/sys/fs/bpf/ipid_, _/sys/kernel/tracing/instances/ipid\*_
	The daemon's BPF programs and rings, or its tracefs instances.

_/run/ipid-unwinder_
	The socket of the helper that unwinds user stacks, for *UserStacks=*.

# D-BUS AND THE JOURNAL

The daemon owns *io.ipid1* on the system bus. Root and members of the group
*ipid* may query it; only root may change rules. The interface is described in
_/usr/share/dbus-1/interfaces/io.ipid1.xml_. To list the alerts:

```
journalctl -x MESSAGE_ID=015300866ef64a55a4164c3ae7a0af25
```

# SEE ALSO

*ipictl*(1), *ipid.conf*(5), and the manual in _/usr/share/doc/ipid/docs_.
