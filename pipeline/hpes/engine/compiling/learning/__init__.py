"""Learning rules, and the forms that a learned matrix can take."""
