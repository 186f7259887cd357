"""The files that users save and type: records, JSON documents, typed games and deals."""
