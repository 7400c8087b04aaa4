"""One module per base track. Each has a frozen `Settings` and `stage(settings, live)`."""
