from firsthand.cli.app import main

main()
