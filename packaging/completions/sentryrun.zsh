#compdef sentryrun
# Completion for zsh. sentryrun itself says what may come next.

local -a typed lines
typed=("${(@Q)words[2,CURRENT-1]}")
compset -P 1 '--[a-z-]##=' && typed+=("${IPREFIX%=}")
lines=("${(@f)$(${~${(Q)words[1]}} help --complete "${typed[@]}" "$PREFIX" 2>/dev/null)}")

case $lines[1] in
words)
	lines=("${(@)${(@)lines[2,-1]//:/\\:}/$'\t'/:}")
	_describe sentryrun lines
	;;
files) _files ;;
folders) _files -/ ;;
command*)
	local length=${lines[1]#command }
	shift $((CURRENT - length)) words
	CURRENT=$length
	_normal
	;;
esac
