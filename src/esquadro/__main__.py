from esquadro.cli import main

main()
