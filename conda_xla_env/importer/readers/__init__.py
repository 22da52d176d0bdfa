"""A reader for each format. None of them runs what it reads."""
