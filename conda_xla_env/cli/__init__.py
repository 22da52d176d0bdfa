"""The command line. A verb parses, calls what lies below this folder, and prints."""
