"""The reader of games and deals as people type them, or save them from a spreadsheet."""
