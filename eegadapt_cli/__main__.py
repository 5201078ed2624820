from eegadapt_cli.cli.app import main

main()
