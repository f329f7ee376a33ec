"""Special functions."""

from thalweg._engine import primitives as p
from thalweg._engine.core import raw
from thalweg._engine.ops.unary import define

define("Lgamma", p.lgamma, lambda grad, x, y: grad * raw.Digamma(x))
define("Digamma", p.digamma, lambda grad, x, y: grad * raw.Polygamma(1, x))
