"""From a TOML file or a table to the definition of a study."""
