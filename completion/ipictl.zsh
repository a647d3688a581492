#compdef ipictl ipid
# SPDX-License-Identifier: GPL-2.0-or-later
# Verbs, options, fields and choices are all read from --help.

local program=$words[1] verb line action i
local -a help verbs fields specs match mbegin mend
local MATCH MBEGIN MEND

help=(${(f)"$(${~program} --help 2>/dev/null)"})
verbs=(${(f)"$(print -l -- $help | sed -n '/^Verbs/,/^Options/s/^  \([^ ]*\) */\1:/p')"})
for ((i = 2; i < CURRENT; i++)); do
	if [[ $words[i] == -- ]]; then
		shift $i words
		((CURRENT -= i))
		_normal
		return
	fi
	# An option's value can be spelt like a verb.
	if [[ $words[i] == --* && -n ${(M)help:#  $words[i] [A-Z]*} ]]; then
		((i++))
	elif [[ -z $verb && -n ${(M)verbs:#$words[i]:*} ]]; then
		verb=$words[i]
	fi
done
[[ -z $verb ]] || help=(${(f)"$(${~program} $verb --help 2>/dev/null)"})
fields=(cpu ${(f)"$(print -l -- $help | sed -n '/^Filters/,/^Opposite/s/^  --\([^ ]*\).*/\1/p')"})

for line in $help; do
	[[ $line =~ '^  (--[a-z-]+) ([A-Z]*) *(.*)' ]] || continue
	local option=$match[1] value=$match[2] meaning=$match[3]
	local label="[${meaning//(#m)[][:\\]/\\$MATCH}]"

	case $value in
	'')
		specs+=($option$label)
		continue
		;;
	FILE | CAPTURE) action=_files ;;
	FIELDS)
		action="_sequence compadd - $fields"
		[[ $meaning != 'only host'* ]] || action='(host)'
		;;
	*)
		action=' '
		if [[ $meaning =~ '(^|: )(([a-z_]+, )*[a-z_]+ or [a-z_]+|([a-z_]+, ){3,}[a-z_]+$)' ]]; then
			action="(${${match[2]/ or / }//,})"
		fi
		;;
	esac
	specs+=("*$option=$label:${(L)value}:$action")
done
((! $#verbs)) || specs+=('1:verb:{_describe verb verbs}')
[[ $help[1] != *'[OPTION]... '[A-Z]* ]] || specs+=('*:file:_files')
_arguments $specs
