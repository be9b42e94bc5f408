"""The CPU backend: gates on raw codes, and decodes only the survivors."""
