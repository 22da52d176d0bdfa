"""Finding what no report has named yet: the settings that break a program, and its cycles."""
