from saddlery.cli import main

main()
