"""The command line: one thin file a command. Heavy imports wait inside the commands."""
