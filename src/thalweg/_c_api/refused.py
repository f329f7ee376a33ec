"""Functions that bindings link to but Thalweg doesn't provide. Each reports TF_UNIMPLEMENTED, with what to use."""

from typing import Any

from thalweg._c_api.header import C_API

_PARTIAL = "Use TF_SessionRun."
_REFUSED = {
    """void TF_SessionPRunSetup(TF_Session* session, const TF_Output* inputs, int ninputs, const TF_Output* outputs,
    int noutputs, const TF_Operation* const* targets, int ntargets, const char** key, TF_Status* status)""": _PARTIAL,
    """void TF_SessionPRun(TF_Session* session, const char* handle!, const TF_Output* inputs, TF_Tensor* const* values,
    int ninputs, const TF_Output* outputs, TF_Tensor** results, int noutputs, const TF_Operation* const* targets,
    int ntargets, TF_Status* status)""": _PARTIAL,
    "void TF_RegisterFilesystemPlugin(const char* path, TF_Status* status)": "File systems plug in through fsspec.",
}


def _declare(declaration: str, advice: str) -> None:
    @C_API.function(declaration)
    def _(*arguments: Any) -> None:
        raise NotImplementedError(f"Thalweg doesn't provide {declaration.partition('(')[0].split()[-1]}. {advice}")


for _declaration, _advice in _REFUSED.items():
    _declare(_declaration, _advice)
C_API.ignored("void TF_DeletePRunHandle(const char* handle!)")
