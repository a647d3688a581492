# SPDX-License-Identifier: GPL-2.0-or-later
# shellcheck shell=bash
# Run inside the guest by tools/demo.

show() {
	printf '\n$ %s\n' "$*"
	"$@" 2>&1
}

# service UNIT MODE [OPTION]...: runs the workload as a service, to its end.
service() {
	systemd-run --quiet --wait --unit "$1" ipid-workload "${@:2}"
}

isolated=$(cat /sys/devices/system/cpu/isolated)
first=${isolated%%[-,]*}
last=${isolated##*[-,]}
echo "The guest runs Linux $(uname -r) with CPUs $isolated isolated."
show systemctl enable --now ipid

echo
echo "A trading loop now spins on CPU $first, and three other programs go about their work."
ipid-workload spin --cpu "$first" --victim trading-loop >/dev/null
service agent static-key --name node-agent --count 20
service gateway munmap --name gateway --cpu "$last" --victim gateway-poll --count 300
# Last, as this many hits make ipid shed the stacks that tell the others' causes.
if [[ -e /dev/cpu/$first/msr ]]; then
	alerted=turbostat
	service telemetry msr --name turbostat --cpu "$first" --count 1200
else
	alerted=jit
	service runtime membarrier --name jit --cpu "$last" --victim jit-worker --count 1200
fi

show ipictl top --isolated

echo
echo "Now a backup job strays onto CPU $first, and a device's interrupt is routed to CPU $last."
ipid-workload spin --cpu "$last" --victim radio-loop >/dev/null
irq=$(awk '/virtio0-requests/ {print $1 + 0}' /proc/interrupts)
echo "$last" >"/proc/irq/$irq/smp_affinity_list"
systemd-run --quiet --unit backup -p Type=forking ipid-workload spin --cpu "$first" --victim backup
for _ in {1..100}; do
	stat /host/ready >/dev/null
done
systemctl stop backup

show ipictl noise --isolated
show ipictl why --cause stray-task,device-irq
journalctl --sync
show journalctl --no-pager -o cat MESSAGE_ID=015300866ef64a55a4164c3ae7a0af25 IPID_COMM=$alerted
