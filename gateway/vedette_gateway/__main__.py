from vedette_gateway.cli.main import main

main()
