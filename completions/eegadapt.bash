# Completion of eegadapt for bash. Source this file from ~/.bashrc.
# The names come from the installed command, so they include plug-ins and prepared datasets.

_eegadapt() {
    # bash cuts `--model=luna` into three words, so Typer gets the line and completes its last word.
    local line=${COMP_LINE:0:COMP_POINT} name
    if [[ $line == *' ' ]]; then line+="''"; fi
    COMPREPLY=()
    while IFS= read -r name; do
        if [[ $name ]]; then COMPREPLY+=("$name"); fi
    done < <(env _EEGADAPT_COMPLETE=complete_bash COMP_WORDS="$line" COMP_CWORD=-1 \
        "${1/#\~/$HOME}" 2>/dev/null)
}

complete -o default -F _eegadapt eegadapt
