"""Running one command or check again and again, under settings that vary."""
