"""Rebuilding the bundled models, and measuring what their card reports."""
