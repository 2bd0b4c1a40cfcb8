"""One module for each framework of _jitkeep_startup/frameworks.json, with an `install()`."""
