from . import experimental as experimental
from ._converter import (
    OpsSet as OpsSet,
    Optimize as Optimize,
    RepresentativeDataset as RepresentativeDataset,
    TargetSpec as TargetSpec,
    TFLiteConverter as TFLiteConverter,
)
from ._interpreter import Interpreter as Interpreter
