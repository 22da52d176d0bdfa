"""The doctor: checks return results as data, and text, JSON, JUnit and Markdown are views."""
