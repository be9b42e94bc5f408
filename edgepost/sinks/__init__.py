"""Where results go: the console, JSON and annotated pictures."""
