"""Count the calls and the characters that whole jobs take with this server, release 0.3.0 and the reference server."""
