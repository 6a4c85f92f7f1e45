# shellcheck shell=bash
# Bash completion for pmucheck. Options and names come from the program itself.

_pmucheck_names() { # PROGRAM checks|cpus|defects
	"$1" list "$2" 2>/dev/null | cut -d ' ' -f 1
}

_pmucheck_commands() { # PROGRAM WORDS-BEFORE
	"$1" --help 2>/dev/null | sed -nE "s/^  $2([a-z]+) .*/\1/p" | uniq
}

_pmucheck() {
	local program=${1/#\~/$HOME} word=$2 before=$3 command=("${COMP_WORDS[1]}") words=
	local keys='run= skip= require= waive= cpus= seed= repeat= soak= soak.round= pt.ctl= pebs.event=
		count.event= ppc.events= mix.scenario= serial= dump= exit= pause= timeout= identity= label='

	# Bash makes a word of each "=".
	[[ $before == = ]] && before=${COMP_WORDS[COMP_CWORD - 2]}=
	[[ ${COMP_WORDS[COMP_CWORD]} == = ]] && before+='=' word=
	[[ $before == -* ]] && before=${before%=}
	[[ ${command[0]} == decode ]] && command+=("${COMP_WORDS[2]-}")

	case $COMP_CWORD:${command[0]}:$before in
	1:*) words="$(_pmucheck_commands "$program" '') --help --version" ;;
	2:list:*) words='checks cpus defects --help' ;;
	2:decode:*) words=$(_pmucheck_commands "$program" 'decode ') ;;
	*:--cpu) words=$(_pmucheck_names "$program" cpus) ;;
	*:--defect) words=$(_pmucheck_names "$program" defects) ;;
	*:--arch) words='x86 ppc' ;;
	*:decode:--format) ;;
	*:--boot) words=last ;;
	*:--format | *:report:-f | *:watch:-f | *:diff:-f) words='text tap junit json html' ;;
	*:--check | *:run= | *:skip= | *:require= | *:waive=) words=$(_pmucheck_names "$program" checks) ;;
	*:dump=) words='fail all none serial' ;;
	*:identity=) words='yes no' ;;
	*:repeat=) words=fail ;;
	*:exit=) words='poweroff reboot halt return' ;;
	*= | *:-o | *:--output | *:--out | *:--config | *:--efi | *:--symbols | *:--log) ;;
	*)
		if [[ $word == -* ]]; then
			words=$("$program" "${command[@]}" --help 2>/dev/null |
				sed -nE 's/^  (-., )?(--[a-z-]+).*/\2/p')
		elif [[ ${command[0]} == run || ${command[0]} == image ]]; then
			words=$keys
			compopt -o nospace 2>/dev/null
		fi
		;;
	esac
	mapfile -t COMPREPLY < <(compgen -W "$words" -- "$word")
}

# Where nothing matches, bash completes file names.
complete -o default -F _pmucheck pmucheck
