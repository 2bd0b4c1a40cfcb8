"""One module with an `install()` for each row of _jitkeep_startup/frameworks.json."""
