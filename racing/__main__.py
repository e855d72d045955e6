from racing.cli import main

main(prog_name="race")
