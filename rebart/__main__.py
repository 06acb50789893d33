from rebart.cli import main

main()
