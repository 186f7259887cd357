"""What a policy is, the built-in ones, and how one is loaded."""
