# Completion of eegadapt for fish. Put this file in ~/.config/fish/completions.
# The names come from the installed command, so they include plug-ins and prepared datasets.

function __eegadapt_complete
    set -l words (commandline -opc)
    set -l word (commandline -ct)
    set -l option (string match -r -- '^--[^=]+=' $word)
    set -lx COLUMNS 999 # keeps a name's help from wrapping
    set -l names (_EEGADAPT_COMPLETE=complete_fish _TYPER_COMPLETE_FISH_ACTION=get-args \
        _TYPER_COMPLETE_ARGS=(commandline -cp | string join ' ') $words[1] 2>/dev/null)
    if test -z "$names"
        set names (__fish_complete_path (string replace -r -- '^--[^=]+=' '' "$word"))
    end
    string join -- \n "$option"$names
end

complete --command eegadapt --no-files --arguments '(__eegadapt_complete)'
