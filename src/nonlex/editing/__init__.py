"""Acting on events: edits, the media and timelines that follow from them, and transcripts."""
