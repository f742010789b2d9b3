from hil.ui.cli import main

main()
