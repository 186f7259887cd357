"""Models that were saved with version 0.1 name their class by this module."""

from matrio_env.baselines.policies.sb3_networks import Rescale as Rescale
