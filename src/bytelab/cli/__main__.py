from bytelab.cli import main

main()
