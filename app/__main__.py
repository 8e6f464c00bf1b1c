from sagebench.cli.main import main

main()
