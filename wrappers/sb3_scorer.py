"""Models that were saved with version 0.1 name their classes by this module."""

from matrio_env.baselines.policies.sb3_networks import ScorerPolicy as ScorerPolicy
from matrio_env.baselines.policies.sb3_networks import _Outputs as _Outputs
