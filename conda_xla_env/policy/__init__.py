"""Policy files: reading them, resolving their layers and rules, and editing them."""
