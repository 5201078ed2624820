# Completion of eegadapt for bash. Source this file from ~/.bashrc.
# The names come from the installed command, so they include plug-ins and prepared datasets.

_eegadapt() {
    local line=${COMP_LINE:0:COMP_POINT} name
    COMPREPLY=()
    # Typer's answer for fish serves every shell: it reads `--model=luna` in one piece, and gives a
    # name and its help per line. COLUMNS keeps the help from wrapping.
    while IFS=$'\t' read -r name _; do
        if [[ $name ]]; then COMPREPLY+=("$name"); fi
    done < <(COLUMNS=999 _EEGADAPT_COMPLETE=complete_fish _TYPER_COMPLETE_FISH_ACTION=get-args \
        _TYPER_COMPLETE_ARGS=$line "${1/#\~/$HOME}" 2>/dev/null)
}

complete -o default -F _eegadapt eegadapt
