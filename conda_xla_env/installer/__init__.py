"""What `init` writes into an environment so that its policy gets applied."""
