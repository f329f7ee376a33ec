from . import (
    builder as builder,
    constants as constants,
    experimental as experimental,
    loader as loader,
    main_op as main_op,
    signature_constants as signature_constants,
    signature_def_utils as signature_def_utils,
    tag_constants as tag_constants,
    utils as utils,
)
from .builder import Builder as Builder, simple_save as simple_save
from .constants import LEGACY_INIT_OP_KEY as LEGACY_INIT_OP_KEY, MAIN_OP_KEY as MAIN_OP_KEY
from .loader import load as load, load_v2 as load_v2, maybe_saved_model_directory as maybe_saved_model_directory
from .main_op import main_op_with_restore as main_op_with_restore
from .signature_def_utils import (
    build_signature_def as build_signature_def,
    classification_signature_def as classification_signature_def,
    is_valid_signature as is_valid_signature,
    predict_signature_def as predict_signature_def,
    regression_signature_def as regression_signature_def,
)
from .utils import build_tensor_info as build_tensor_info, get_tensor_from_tensor_info as get_tensor_from_tensor_info
