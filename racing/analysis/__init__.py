"""Functions from a journal or its run history to plain data. They never change the winner."""
