"""The main header, to which the modules about graphs, functions and sessions add."""

from thalweg._c_api.declaring import Header
from thalweg._c_api.tensors import TENSOR

ATTR_TYPES = ("string", "int", "float", "bool", "type", "shape", "tensor", "placeholder", "func")
# The attributes that C passes by value: the word in functions' names, the field of AttrValue, and the C type.
SCALAR_ATTRS = (
    ("Int", "i", "int64_t"),
    ("Float", "f", "float"),
    ("Bool", "b", "unsigned char"),
    ("Type", "type", "TF_DataType"),
)

ATTR_TYPE = Header(
    "tensorflow/c/tf_attrtype.h",
    types=f"typedef enum TF_AttrType {{ {', '.join(f'TF_ATTR_{x.upper()}' for x in ATTR_TYPES)} }} TF_AttrType;",
)
C_API = Header(
    "tensorflow/c/c_api.h",
    [ATTR_TYPE, TENSOR],
    opaque="""TF_Graph TF_Operation TF_OperationDescription TF_Function TF_FunctionOptions TF_ImportGraphDefOptions
    TF_ImportGraphDefResults TF_Session TF_SessionOptions TF_DeviceList""",
    types="""typedef struct TF_StringView { const char* data; size_t len; } TF_StringView;
typedef struct TF_Input { TF_Operation* oper; int index; } TF_Input;
typedef struct TF_Output { TF_Operation* oper; int index; } TF_Output;
typedef struct TF_AttrMetadata {
  unsigned char is_list;
  int64_t list_size;
  TF_AttrType type;
  int64_t total_size;
} TF_AttrMetadata;
typedef struct TF_WhileParams {
  int ninputs;
  TF_Graph* cond_graph;
  const TF_Output* cond_inputs;
  TF_Output cond_output;
  TF_Graph* body_graph;
  const TF_Output* body_inputs;
  TF_Output* body_outputs;
  const char* name;
} TF_WhileParams;""",
)
EXPERIMENTAL = Header("tensorflow/c/c_api_experimental.h", [C_API])
