"""Every seed in a study follows from the study's seed, and from nothing that happens in it."""

from hpes.record import Definition
from hpes.samplers import SAMPLERS
from hpes.samplers.base import derive_seed
from hpes.stores.documents import Key

# A seed's last two bits give its stage, so no winner is ever scored on a seed that chose it.
_STAGE_BITS = {"search": 0, "rerank": 1, "final": 2, "replay": 2}


def run_seed(definition: Definition, key: Key) -> int:
    """Grid points share their seeds, and so do the points that are rescored, to pair them."""
    own = key.stage == "search" and not SAMPLERS[definition.sampler].exhaustive
    return _seed(definition.seed, _STAGE_BITS[key.stage], key.trial if own else -1, key.repeat)


def final_seeds(study_seed: int, count: int) -> list[int]:
    """The seeds on which a study's winner is scored."""
    return [_seed(study_seed, _STAGE_BITS["final"], -1, repeat) for repeat in range(count)]


def _seed(study_seed: int, stage: int, trial: int, repeat: int) -> int:
    # Counting up from one draw keeps a point's seeds distinct, however many there are.
    return ((derive_seed(study_seed, stage, trial) + repeat) * 4 + stage) % 2**31
