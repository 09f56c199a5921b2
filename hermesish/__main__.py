from hermesish.cli import main

main()
