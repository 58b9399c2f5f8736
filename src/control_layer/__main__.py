from control_layer._cli.main import main

main()
