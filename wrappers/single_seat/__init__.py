"""The core of every env in which a learner plays one seat, with opponents in the others."""
