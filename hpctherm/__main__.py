from hpctherm.cli import main

main(prog_name="hpctherm")
