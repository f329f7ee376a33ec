# lazy_loader reads these imports. Type checkers count a name as exported only in the form `x as x`.
from ._checkpoint_files import (
    Checkpoint as Checkpoint,
    NewCheckpointReader as NewCheckpointReader,
    checkpoint_exists as checkpoint_exists,
    generate_checkpoint_state_proto as generate_checkpoint_state_proto,
    get_checkpoint_mtimes as get_checkpoint_mtimes,
    remove_checkpoint as remove_checkpoint,
    update_checkpoint_state as update_checkpoint_state,
)
from ._decays import (
    cosine_decay as cosine_decay,
    cosine_decay_restarts as cosine_decay_restarts,
    exponential_decay as exponential_decay,
    inverse_time_decay as inverse_time_decay,
    linear_cosine_decay as linear_cosine_decay,
    natural_exp_decay as natural_exp_decay,
    piecewise_constant as piecewise_constant,
    piecewise_constant_decay as piecewise_constant_decay,
    polynomial_decay as polynomial_decay,
)
from ._events import summary_iterator as summary_iterator
from ._graph_files import match_filenames_once as match_filenames_once, write_graph as write_graph
from ._optimizer import Optimizer as Optimizer
from ._rules import (
    AdadeltaOptimizer as AdadeltaOptimizer,
    AdagradDAOptimizer as AdagradDAOptimizer,
    AdagradOptimizer as AdagradOptimizer,
    AdamOptimizer as AdamOptimizer,
    FtrlOptimizer as FtrlOptimizer,
    GradientDescentOptimizer as GradientDescentOptimizer,
    MomentumOptimizer as MomentumOptimizer,
    ProximalAdagradOptimizer as ProximalAdagradOptimizer,
    ProximalGradientDescentOptimizer as ProximalGradientDescentOptimizer,
    RMSPropOptimizer as RMSPropOptimizer,
)
from ._saver import (
    Saver as Saver,
    SaverDef as SaverDef,
    export_meta_graph as export_meta_graph,
    import_meta_graph as import_meta_graph,
)
from ._steps import (
    create_global_step as create_global_step,
    get_global_step as get_global_step,
    get_or_create_global_step as get_or_create_global_step,
    global_step as global_step,
)
from ._warm_start import init_from_checkpoint as init_from_checkpoint, warm_start as warm_start
