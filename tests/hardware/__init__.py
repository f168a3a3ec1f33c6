"""`make hardware`: all the checks that a machine with a GPU can run offline. README.md has the details."""
