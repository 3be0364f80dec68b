from dobandit.cli.app import main

main()
