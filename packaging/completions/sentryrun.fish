# Completion for fish. sentryrun itself says what may come next.

function __sentryrun_complete
    set -l words (commandline -opc)
    set -l typed (commandline -ct)
    set -l flag (string match -r -- '^--[a-z-]+=' "$typed")
    set -l value (string replace -r -- '^--[a-z-]+=' '' "$typed")
    type -q -- $words[1]; or return
    set -l lines ($words[1] help --complete $words[2..] (string trim -r -c = -- $flag) "$value" 2>/dev/null)

    switch "$lines[1]"
        case words
            string join -- \n "$flag"$lines[2..]
        case files
            string join -- \n "$flag"(__fish_complete_path "$value")
        case folders
            string join -- \n "$flag"(__fish_complete_directories "$value")
        case 'command *'
            set -l line (string escape -- $words) "$typed"
            set -l length (string replace -- 'command ' '' $lines[1])
            complete -C (string join -- ' ' $line[(math 0 - $length)..-1])
    end
end

complete -c sentryrun -f -a '(__sentryrun_complete)'
