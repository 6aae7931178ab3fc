"""This package picks values out of a page. Start reading at `selector`, then `compiling`."""
