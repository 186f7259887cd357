"""The batch and the AEC env, with their seeds, histories and memories."""
