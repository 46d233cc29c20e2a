"""Learn and certify on Gymnasium and Safety-Gymnasium environments."""

from ._bridge import simulator
from ._certify import certify
from ._costs import Cost
from ._learn import Learned, learn
from ._serve import serve

__all__ = ["Cost", "Learned", "certify", "learn", "serve", "simulator"]
