# Completion for bash. sentryrun itself says what may come next.
# shellcheck shell=bash

_sentryrun() {
	local -a words=() starts=() lines
	local i glued=
	# bash also breaks words at = and :, as in --allow db:5432. Those have no blank beside them on the line.
	local rest=${COMP_LINE:0:COMP_POINT}
	for ((i = 0; i <= COMP_CWORD; i++)); do
		if ((i > 0)) && [[ $rest != [[:space:]]* ]]; then
			glued=${words[-1]}
			words[-1]+=${COMP_WORDS[i]}
		else
			glued=
			words+=("${COMP_WORDS[i]}") starts+=("$i")
		fi
		rest=${rest#*"${COMP_WORDS[i]}"}
	done
	local typed=${COMP_WORDS[COMP_CWORD]}
	[[ $typed != [=:] ]] || glued+=$typed typed=
	[[ ${words[-1]} != --*=* ]] || words=("${words[@]:0:${#words[@]}-1}" "${words[-1]%%=*}" "${words[-1]#*=}")

	mapfile -t lines < <("${1/#\~/$HOME}" help --complete "${words[@]:1}" 2>/dev/null)
	COMPREPLY=()
	case ${lines[0]-} in
	words)
		lines=("${lines[@]:1}")
		lines=("${lines[@]%%$'\t'*}")
		COMPREPLY=("${lines[@]#"${glued#--*=}"}")
		;;
	files) compopt -o default ;;
	folders) compopt -o dirnames ;;
	command*)
		local length=${lines[0]#command }
		if declare -F _command_offset >/dev/null; then
			_command_offset "${starts[-length]}"
		elif ((length == 1)) && [[ $typed != */* ]]; then
			mapfile -t COMPREPLY < <(compgen -c -- "$typed")
		else
			compopt -o default
		fi
		;;
	esac
}

complete -F _sentryrun sentryrun
