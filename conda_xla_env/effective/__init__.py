"""One environment under its policy: the settings that are in effect, and the facts around them."""
