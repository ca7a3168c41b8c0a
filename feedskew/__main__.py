from feedskew.cli import main

main()
