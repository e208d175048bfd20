# shellcheck shell=bash
# Completion of sdebug's commands, options and step ids.

_sdebug() {
    local current=$2 previous=$3 words
    if ((COMP_CWORD == 1)); then
        words="--help --version $(sdebug --help | awk '/^Subcommands/ {on = 1; next} !NF {on = 0} on && /^  [a-z]/ {print $1}')"
    elif [[ $previous == -f || $previous == --format ]]; then
        words=$(sdebug "${COMP_WORDS[1]}" --help | sed -En 's/.*--format ([a-z|]+).*/\1/p' | tr '|' ' ')
    elif [[ $previous == --threads ]]; then
        words='all busy main'
    elif [[ $previous == --cores ]]; then
        words='odd all'
    elif [[ $previous == --on-hang ]]; then
        words='report stop cancel requeue'
    elif [[ ${COMP_WORDS[1]} == run && $current != -* ]]; then
        compopt -o default
        return
    elif [[ $previous == @(-o|--output|--from|--report) ]]; then
        compopt -o dirnames
        return
    elif [[ $current == -* ]]; then
        words=$(sdebug "${COMP_WORDS[1]}" --help | grep -E '^  -' | grep -Eo -- '--[a-z-]+')
    elif [[ $previous != -[rptw] && $previous != --@(ranks|program|timeout|nodes|samples|for|to|if|frame|hang) ]]; then
        words=$(squeue --me --steps --noheader --format '%i %j' | awk '$2 != "sdebug-agent" && $1 !~ /extern$/ {print $1}')
    fi
    mapfile -t COMPREPLY < <(compgen -W "$words" -- "$current")
}

complete -F _sdebug sdebug
