# SPDX-License-Identifier: BSD-2-Clause
# shellcheck shell=bash
# Bash completion for the programs of rdma-cm. This file is installed under each program's name, and
# reads the options and operands from the program's --help.

# _rdma_cm_offer COMPGEN_OPTION...: adds the matches of the caller's $current.
_rdma_cm_offer() {
	mapfile -t -O "${#COMPREPLY[@]}" COMPREPLY < <(compgen "$@" -- "$current")
}

# _rdma_cm_value 'PLACEHOLDER [DESCRIPTION]'
_rdma_cm_value() {
	local word='[a-z0-9-]+( \(default\))?' list
	case ${1%% *} in
	ADDRESS | HOST | NODE | PEER | SERVER) _rdma_cm_offer -A hostname ;;
	DIR) compopt -o filenames 2>/dev/null; _rdma_cm_offer -d ;;
	FILE | SOURCE) compopt -o filenames 2>/dev/null; _rdma_cm_offer -f ;;
	PID) _rdma_cm_offer -W "$(cd /proc && echo [0-9]*)" ;;
	*)
		# The description may list the values, as in "a (default), b or c".
		[[ $1 =~ ($word, )+$word\ or\ $word ]] || return 0
		list=${BASH_REMATCH[0]// (default)/}
		list=${list/ or / }
		_rdma_cm_offer -W "${list//,/}"
		;;
	esac
}

# _rdma_cm_command INDEX: the words from INDEX on are another command's.
_rdma_cm_command() {
	if declare -F _command_offset >/dev/null; then
		_command_offset "$1"
	elif (($1 == COMP_CWORD)); then
		_rdma_cm_offer -c
	else
		_rdma_cm_value FILE
	fi
}

_rdma_cm() {
	local current=${COMP_WORDS[COMP_CWORD]} program=${1/#\~\//$HOME/} IFS=$' \t\n'
	local entry='^  ((--?[[:alnum:]][[:alnum:]-]*(, )?)+)( ([A-Z].*))?'
	local line option usage='' operands=true value='' ended=false i
	local -A values=()
	COMPREPLY=()

	while IFS= read -r line; do
		[[ $line ]] || operands=false
		if [[ $line =~ $entry ]]; then
			for option in ${BASH_REMATCH[1]//,/}; do values[$option]=${BASH_REMATCH[5]}; done
		elif $operands && [[ $line == Usage:* || $line == ' '* ]]; then
			# Operands follow [OPTION]..., or else the program's name.
			[[ $line =~ (OPTION]\.\.\.|^(Usage:)?\ +[^ ]+)\ ([A-Z[].*) ]] && usage+=" ${BASH_REMATCH[3]}"
		fi
	done < <("$program" --help 2>/dev/null)

	# Bash splits --name=value into three words.
	for ((i = 1; i < COMP_CWORD; i++)); do
		option=${COMP_WORDS[i]}
		if [[ $value ]]; then
			[[ $option == = ]] || value=''
		elif ! $ended && [[ $option == -?* ]]; then
			[[ $option != -- ]] || ended=true
			value=${values[$option]-}
		elif [[ $usage == *COMMAND* ]]; then
			break
		fi
	done

	if [[ $value ]]; then
		[[ $current != = ]] || current=''
		_rdma_cm_value "$value"
	elif ((i == COMP_CWORD)) && ! $ended && [[ $current == -* ]]; then
		_rdma_cm_offer -W "${!values[*]}"
	elif [[ $usage == *COMMAND* ]]; then
		_rdma_cm_command "$i"
	elif [[ $usage =~ ADDRESS|NODE|PEER|PID|SOURCE ]]; then
		_rdma_cm_value "${BASH_REMATCH[0]}"
	else
		_rdma_cm_offer -W "${!values[*]}"
	fi
}

complete -F _rdma_cm "${BASH_SOURCE[0]##*/}"
