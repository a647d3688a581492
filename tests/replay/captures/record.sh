# SPDX-License-Identifier: GPL-2.0-or-later
# shellcheck shell=bash
# Run inside the guest by tools/record-captures. README.md lists what it makes.

tracing=/sys/kernel/tracing
output=/host/output
sends=(ipi:ipi_send_cpu ipi:ipi_send_cpumask)
calls=("${sends[@]}" csd:csd_queue_cpu)
everything=(
	"${calls[@]}" csd:csd_function_entry csd:csd_function_exit
	irq_vectors:{call_function,call_function_single,reschedule,irq_work}_{entry,exit}
	workqueue:workqueue_{queue_work,execute_start,execute_end}
	sched:sched_{switch,process_exec,process_exit} task:task_{newtask,rename}
)

# send MODE NAME COUNT CPU [OPTION]...
send() {
	local pid

	pid=$(ipid-workload "$1" --name "$2" --count "$3" --cpu "$4" --fifo "${@:5}")
	printf '%s\t%s\t%q\t%s\t%s\t%s\n' "$capture" "$1" "$2" "$3" "$4" "$pid" >>"$output/senders.tsv"
}

basic_load() {
	send membarrier barrier 20 2
	send msr msr-reader 10 3
	send static-key key-flipper 2 2
}

full_load() {
	local spinner name

	send membarrier barrier 50 2 --victim trader
	send munmap unmapper 30 3 --victim poller
	send reschedule preempter 10 2
	send wakeup waker 15 3
	send timer bystander 12 2
	send stat-refresh refresher 3 2
	spinner=$(ipid-workload spin --cpu 3 --victim spinner --fifo)
	send msr msr-reader 40 3
	send static-key key-flipper 2 2
	for name in 'web worker-1' 'say "hi", ok' $'esc\e[31mred' '=1+1' $'caf\xc3' $'two\nlines'; do
		send msr "$name" 5 3
	done
	kill "$spinner"
}

overflow_load() {
	send membarrier flood 5000 2
}

text_load() {
	basic_load
	send timer bystander 4 2
	send msr 'a-1 [002] b' 5 3
}

# Two tasks share CPU 3, which so ticks, and the shared folder's interrupt is aimed at it.
local_load() {
	local irq trader backup

	irq=$(awk '/virtio/ && $2 + $3 > most { most = $2 + $3; irq = $1 + 0 } END { print irq }' /proc/interrupts)
	trader=$(ipid-workload spin --cpu 3 --victim trader)
	echo 3 >"/proc/irq/$irq/smp_affinity_list"
	sleep 0.2
	backup=$(ipid-workload spin --cpu 3 --victim backup)
	stat /host/ready{,,,,} >/dev/null
	sleep 0.1
	echo 0 >"/proc/irq/$irq/smp_affinity_list"
	kill "$backup" "$trader"
}

# Keeps each symbol that the trace names, and the next one, which marks its end.
needed_symbols() {
	grep -aoE '[A-Za-z_][A-Za-z0-9_.]*' "$1/trace" | sort -u >/tmp/words
	grep -i ' t ' /proc/kallsyms | sort |
		awk 'NR == FNR { named[$1]; next }
		     { wanted = $3 in named; if (wanted || after) print; after = wanted }' /tmp/words -
}

# trace-cmd saves every symbol and every event format that it can see: megabytes of them.
hide_unused_metadata() {
	local dir=$1 system

	needed_symbols "$dir" >/tmp/kallsyms
	mount --bind /tmp/kallsyms /proc/kallsyms
	mount --bind /dev/null $tracing/printk_formats
	mkdir -p /tmp/events
	mount -t tmpfs events /tmp/events
	cp $tracing/events/header_* /tmp/events/
	for system in ftrace "${events[@]/://}"; do
		(cd $tracing/events && find "$system" -name format -exec cp --parents -t /tmp/events {} +)
	done
	mount --bind /tmp/events $tracing/events
}

unhide_metadata() {
	umount /proc/kallsyms $tracing/printk_formats $tracing/events /tmp/events
}

# record NAME LOAD [OPTION OF trace-cmd convert]...
# Reads $events and, if they are set, $instance, $stacks, $buffer_kb and $as_text.
record() {
	local capture=$1 load=$2 dir=$tracing${instance:+/instances/$instance} event

	mkdir -p "$dir"
	echo 0 >"$dir/tracing_on"
	# Resizing forgets the names that earlier captures left.
	echo 512 >$tracing/saved_cmdlines_size
	echo "${buffer_kb:-1024}" >"$dir/buffer_size_kb"
	echo mono >"$dir/trace_clock"
	echo "${events[@]}" >"$dir/set_event"
	for event in ${stacks:-}; do
		echo stacktrace >"$dir/events/$event/trigger"
	done
	echo 1 >"$dir/tracing_on"
	"$load"
	echo 0 >"$dir/tracing_on"
	for event in ${stacks:-}; do
		echo '!stacktrace' >"$dir/events/$event/trigger"
	done
	: >"$dir/set_event"

	if [[ ${as_text:-} ]]; then
		cp "$dir/trace" /tmp/text
		save_text "$capture" </tmp/text
		return
	fi
	hide_unused_metadata "$dir"
	trace-cmd extract ${instance:+-B "$instance"} -o /tmp/extracted.dat &>/dev/null
	unhide_metadata
	trace-cmd convert -i /tmp/extracted.dat -o "/tmp/$capture.dat" "${@:3}" &>/dev/null
	cp "/tmp/$capture.dat" $output/
	if [[ ${instance:-} && -d $dir ]]; then
		rmdir "$dir"
	fi
}

save_text() {
	gzip -9n >"$output/$1.txt.gz"
}

# record_kernel_text NAME LOAD BUFFER_KB
# One buffer as `trace` shows it, then as `trace_pipe` does with a tgid column and no flags.
record_kernel_text() {
	local capture=$1 trigger=$tracing/events/csd/csd_queue_cpu/trigger

	echo 0 >$tracing/tracing_on
	echo 512 >$tracing/saved_cmdlines_size
	echo "$3" >$tracing/buffer_size_kb
	echo mono >$tracing/trace_clock
	echo 1 >$tracing/options/record-tgid
	echo "${events[@]}" >$tracing/set_event
	echo stacktrace >$trigger
	echo 1 >$tracing/tracing_on
	"$2"
	echo 0 >$tracing/tracing_on
	echo '!stacktrace' >$trigger
	: >$tracing/set_event

	echo 0 >$tracing/options/record-tgid
	cp $tracing/trace /tmp/text
	save_text "$capture" </tmp/text
	echo 0 >$tracing/options/irq-info
	echo 1 >$tracing/options/record-tgid
	# The pipe has no end: once it is empty, the read fails.
	dd if=$tracing/trace_pipe of=/tmp/text bs=4k iflag=nonblock 2>/dev/null || true
	save_text "$capture-pipe" </tmp/text
	echo 0 >$tracing/options/record-tgid
	echo 1 >$tracing/options/irq-info
}

# record_perf NAME [OPTION OF perf record]...
record_perf() {
	local capture=$1

	(
		export capture output
		export -f send basic_load text_load
		IFS=,
		perf record -q -a -m 512 -e "${events[*]}" -o /tmp/perf.data "${@:2}" -- bash -c text_load
	)
	perf script -i /tmp/perf.data 2>/dev/null | save_text "$capture"
}

mkdir -p $output
printf 'capture\tmode\tname\tcount\tcpu\tpid\n' >$output/senders.tsv
zstd=(--file-version 7 --compression zstd)

events=("${everything[@]}")
stacks='csd/csd_queue_cpu workqueue/workqueue_queue_work' record full full_load "${zstd[@]}"

events=("${calls[@]}")
instance=noise record instance-v6 basic_load --file-version 6 --compression none
buffer_kb=8 record lost overflow_load "${zstd[@]}"

events=("${sends[@]}")
record sends-only basic_load "${zstd[@]}"

events=(sched:sched_switch)
record no-ipi basic_load "${zstd[@]}"

events=("${calls[@]}" csd:csd_function_{entry,exit} irq_vectors:call_function{,_single}_{entry,exit})
record_kernel_text kernel text_load 1024
record_perf perf

events=("${calls[@]}")
record_kernel_text kernel-lost overflow_load 8
record_perf perf-chains -g

events=(
	"${everything[@]}" sched:sched_migrate_task irq_vectors:local_timer_{entry,exit}
	irq:irq_handler_{entry,exit} irq:softirq_{raise,entry,exit}
	timer:{hrtimer,timer}_{start,expire_entry,expire_exit} timer:tick_stop
)
as_text=yes buffer_kb=4096 record local local_load
