# SPDX-License-Identifier: GPL-2.0-or-later
# shellcheck shell=bash
# Completes ipictl and ipid. Verbs, options, fields and choices are all read from --help.

# _ipictl_section TITLE HELP: the first word of each line under that title.
_ipictl_section() {
	sed -n "/^$1/,/^\$/s/^  \([^ ]*\).*/\1/p" <<<"$2"
}

_ipictl_offer() {
	mapfile -t COMPREPLY < <(compgen -P "${2:-}" -W "$1" -- "${cur#"${2:-}"}")
}

# _ipictl_value PLACEHOLDER MEANING HELP
_ipictl_value() {
	local choices='(([a-z_]+, )*[a-z_]+ or [a-z_]+|([a-z_]+, ){3,}[a-z_]+$)' earlier=${cur%"${cur##*,}"} words

	case $1 in
	FILE | CAPTURE) _filedir ;;
	FIELDS)
		words=$(_ipictl_section Filters "$3")
		words="cpu ${words//--/}"
		[[ $2 != 'only host'* ]] || words=host
		_ipictl_offer "$words" "$earlier"
		;;
	*)
		[[ $2 =~ (^|: )$choices ]] || return 0
		words=${BASH_REMATCH[2]/ or / }
		_ipictl_offer "${words//,/}" "$earlier"
		;;
	esac
}

_ipictl() {
	# shellcheck disable=SC2034 # _init_completion sets all of these.
	local cur prev words cword split
	local program=$1 help verbs verb='' i takes_value=$'\n''  (--[a-z-]+) ([A-Z]+) +([^'$'\n'']*)'

	_init_completion -s || return
	__expand_tilde_by_ref program
	help=$("$program" --help 2>/dev/null)
	verbs=$(_ipictl_section Verbs "$help")
	for ((i = 1; i < cword; i++)); do
		if [[ ${words[i]} == -- ]]; then
			_command_offset $((i + 1))
			return
		fi
		# An option's value can be spelt like a verb.
		if [[ $help == *$'\n'"  ${words[i]} "[A-Z]* && ${words[i]} == --* ]]; then
			((i++))
		elif [[ -z $verb && $'\n'$verbs$'\n' == *$'\n'"${words[i]}"$'\n'* ]]; then
			verb=${words[i]}
		fi
	done
	[[ -z $verb ]] || help=$("$program" "$verb" --help 2>/dev/null)

	if [[ $prev == --* && $'\n'$(grep -F -- "  $prev " <<<"$help") =~ $takes_value ]]; then
		_ipictl_value "${BASH_REMATCH[2]}" "${BASH_REMATCH[3]}" "$help"
	elif [[ -n $verbs && -z $verb && $cur != -* ]]; then
		_ipictl_offer "$verbs"
	elif [[ $cur != -* && $help == *'[OPTION]... '[A-Z]* ]]; then
		_filedir
	elif ! $split; then
		_ipictl_offer "$(sed -n 's/^  \(--[a-z-]*\).*/\1/p' <<<"$help")"
	fi
}

complete -F _ipictl ipictl ipid
