from cuetrace.cli.main import main

main()
