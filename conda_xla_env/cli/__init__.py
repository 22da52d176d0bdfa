"""The command line. A verb parses its arguments, calls the other packages, and prints."""
