#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-or-later
# Usage: examples/busctl.sh COMMAND [ARGUMENT]...
# Runs a command under a rule of its own, then prints who hit the isolated CPUs meanwhile, and the
# rule's alerts. It needs busctl, jq and, to set the rule, root.

set -euo pipefail

if (($# == 0)); then
	echo "Usage: $0 COMMAND [ARGUMENT]..." >&2
	exit 2
fi

call() {
	busctl --json=short call io.ipid1 /io/ipid1 io.ipid1.Monitor "$@"
}

# An exact edge for a window.
mark() {
	call Mark | jq '.data[0]'
}

# An a{sv} is the number of its entries, then a key, a type and a value for each.
rule=run-$$
call SetRule 'sa{sv}' "$rule" 3 Hits u 10 Window s 1min Priority s notice
trap 'call RemoveRule s "$rule"' EXIT

since=$(mark)
"$@"
window=(since_usec t "$since" until_usec t "$(mark)")

# The first page of each answer; bus_client.py shows how to get the rest.
call Top 'a{sv}' 4 "${window[@]}" isolated b true by as 3 cpu comm function |
	jq -r '.data[0][] | map_values(.data) |
		"CPU \(.cpu): \(.hits) hits from \(.comm // "-"), \(.function // "-")"'
call Alerts 'a{sv}' 3 "${window[@]}" rule s "$rule" | jq -r '.data[0][].message.data'
