"""`demo`: the command, the experiment behind it, and a network to try it on."""
