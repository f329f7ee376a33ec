/* Mistakes that would crash TensorFlow, and requests that are refused. */
#include "../check.h"

int main(void) {
  st = TF_NewStatus();
  TF_Graph *g = TF_NewGraph(), *other = TF_NewGraph();
  TF_Output x = placeholder(g, "x", TF_FLOAT), foreign = placeholder(other, "y", TF_FLOAT), null = OUT(NULL, 0);
  TF_Session* session = new_session(g);
  TF_Tensor *in = floats(1, &(float){1}), *none = NULL, *out;
  CODE("no tensor", TF_SessionRun(session, NULL, &x, &none, 1, &x, &out, 1, NULL, 0, NULL, st));
  CODE("no op", TF_SessionRun(session, NULL, &x, &in, 1, &null, &out, 1, NULL, 0, NULL, st));
  CODE("other graph", TF_SessionRun(session, NULL, &x, &in, 1, &foreign, &out, 1, NULL, 0, NULL, st));
  CODE("mixed graphs", TF_FinishOperation(describe(g, "Add", "bad", x, foreign), st));
  TF_DeleteGraph(other);
  CODE("deleted graph", TF_GraphToGraphDef(other, TF_NewBuffer(), st));
  CODE("timeout", TF_SessionRun(session, TF_NewBufferFromString("\x10\x05", 2), &x, &in, 1, &x, &out, 1, NULL, 0, NULL, st));
  CODE("plugin", TF_RegisterFilesystemPlugin("plugin.so", st));
  TF_OperationDescription* d = describe(g, "Squeeze", "squeezed", x, null);
  TF_SetAttrIntList(d, "squeeze_dims", NULL, 2); /* the op must not be made with the default */
  CODE("failed setter", TF_FinishOperation(d, st));
  TF_ImportGraphDefOptions* options = TF_NewImportGraphDefOptions();
  TF_ImportGraphDefOptionsSetPrefix(options, NULL);
  CODE("failed option", TF_GraphImportGraphDef(g, TF_NewBuffer(), options, st));
  CODE("no bytes", TF_GraphImportGraphDef(g, &(TF_Buffer){NULL, 5}, TF_NewImportGraphDefOptions(), st));
  TF_Status* deleted = TF_NewStatus();
  TF_DeleteStatus(deleted), TF_CloseSession(NULL, deleted), TF_CloseSession(session, NULL);
  TF_SetShape(in, (int64_t[]){1LL << 62, 4}, 2), SHOW(TF_TensorElementCount(in));
  SHOW(TF_Dim(in, -1)), SHOW(TF_TensorData(NULL) == NULL), SHOW(TF_GetAllOpList()->length > 0);
  return 0;
}
