"""A random shop, crawled over several nights, and an oracle that judges each night's records.

design    the site's layout and the job that reads it, fixed by the seed
shop      the truth: which items there are, and how they change
web       the shop as it is served on one night, troubles included
story     what happens on each night
evidence  what a crawler has had the chance to learn
oracle    what the records must be afterwards
"""
