"""The version of rulecrawl. A fleet's workers must have their owner's."""

__version__ = "0.2.0.dev0"
