"""This module lists the characters that take no space, and that would hide a match in a text."""

# A table for `str.translate` that deletes the soft hyphen, the zero-width space, the two
# direction marks, the word joiner and the byte order mark.
INVISIBLE: dict[int, None] = dict.fromkeys([0xAD, 0x200B, 0x200E, 0x200F, 0x2060, 0xFEFF])
