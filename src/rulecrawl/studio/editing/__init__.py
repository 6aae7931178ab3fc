"""This package turns clicks and typed text into saved job files. Start reading at `workbench`."""
