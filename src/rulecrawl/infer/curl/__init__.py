"""This package turns a pasted cURL command into a start mission. Start reading at `command`."""
