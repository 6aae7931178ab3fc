"""This package is the web app in which a user builds a job by clicking, runs it, and reads it.

Start reading at `web_app`, then `editing`.
"""
