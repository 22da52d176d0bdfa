"""Settings in other tools' formats, for `export`, `show` and the doctor's reports."""
