"""Training with PPO. It needs the `train` extra."""

from matrio_env.core.errors import import_extra

for _library in ("torch", "matplotlib", "tensorboard"):
    import_extra(_library, "train")

from matrio_env.baselines.arena.exploits import Exploitation, exploit  # noqa: E402
from matrio_env.baselines.training.config import TrainConfig, read_settings  # noqa: E402
from matrio_env.baselines.training.trainer import train, train_seeds  # noqa: E402

__all__ = ["Exploitation", "TrainConfig", "exploit", "read_settings", "train", "train_seeds"]
