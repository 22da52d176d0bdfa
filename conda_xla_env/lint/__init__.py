"""Static checks of a policy and of the variables around it. Each returns findings as data."""
