"""The pages that users open: the player, a recording's page and the review server."""
