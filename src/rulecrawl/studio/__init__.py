"""The web app: build a job by clicking, run it, and read what it got."""
