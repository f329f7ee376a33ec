/* What TensorFlow tolerates or refuses: NULL, wrong sizes, odd bytes, and failures that must not hold on to memory. */
#include <errno.h>
#include <pthread.h>
#include <unistd.h>

#include "check.h"
#include "tensorflow/c/c_api_experimental.h"
#include "tensorflow/c/eager/c_api.h"

static int calls;
static _Alignas(64) float data[16] = {1, 2, 3, 4};
static const TF_Output NONE;

/* It calls back into the library, as a binding's might. */
static void count_call(void* unused, size_t length, void* argument) { TF_DeleteStatus(TF_NewStatus()), calls++; }
static void count_buffer(void* unused, size_t length) { calls += length; }
static void visit(const char* key, const char* value, void* capture) { printf("payload %s %s\n", key, value); }
static TF_Tensor* lent(int64_t size) { return TF_NewTensor(TF_FLOAT, &size, 1, data, size * 4, count_call, NULL); }

/* These threads make the first calls, all at once, and then end. */
static void* first_calls(void* unused) {
  TF_Status* status = TF_NewStatus();
  TFE_ContextOptions* options = TFE_NewContextOptions();
  TFE_Context* context = TFE_NewContext(options, status);
  size_t wrong = 0;
  for (float value = 0; value < 100; value++) {
    TF_Tensor* in = floats(1, &value);
    TFE_TensorHandle *x = TFE_NewTensorHandle(in, status), *y;
    TFE_Op* op = TFE_NewOp(context, "Square", status);
    TFE_OpAddInput(op, x, status), TFE_Execute(op, &y, &(int){1}, status);
    TF_Tensor* out = TFE_TensorHandleResolve(y, status);
    wrong += TF_GetCode(status) || *(float*)TF_TensorData(out) != value * value;
    TF_DeleteTensor(in), TF_DeleteTensor(out), TFE_DeleteOp(op), TFE_DeleteTensorHandle(x), TFE_DeleteTensorHandle(y);
  }
  TFE_DeleteContext(context), TFE_DeleteContextOptions(options), TF_DeleteStatus(status);
  return (void*)wrong;
}

static void statuses_and_buffers(void) {
  TF_DeleteStatus(NULL), TF_DeleteBuffer(NULL), TF_DeleteGraph(NULL), TF_DeleteSessionOptions(NULL);
  TF_DeleteFunction(NULL), TF_DeleteDeviceList(NULL), TF_DeleteImportGraphDefOptions(NULL), TF_DeletePRunHandle(NULL);
  TF_DeleteImportGraphDefResults(NULL), TFE_DeleteOp(NULL), TFE_DeleteContext(NULL), TFE_DeleteTensorHandle(NULL);
  TF_DeleteShapeAndTypeList(NULL), TF_DeleteShapeAndTypeListArray(NULL, 0);
  CODE("no session", TF_DeleteSession(NULL, st));
  TF_SetStatus(st, TF_OK, "dropped"), TF_SetPayload(st, "dropped", "too"), TF_ForEachPayload(st, visit, NULL);
  SHOW(strlen(TF_Message(st)));
  TF_SetStatus(st, TF_ABORTED, "not UTF-8: \xff");
  TF_SetPayload(st, "key", "old"), TF_SetPayload(st, "key", "new"), TF_ForEachPayload(st, visit, NULL);
  TF_SetStatus(st, TF_DATA_LOSS, TF_Message(st)), TF_ForEachPayload(st, visit, NULL);
  SHOW(strcmp(TF_Message(st), "not UTF-8: \xff"));
  TF_SetStatus(st, TF_ABORTED, "its own message");
  TF_SetStatusFromIOError(st, ENOENT, TF_Message(st)), puts(TF_Message(st));
  TF_Buffer* buffer = TF_NewBuffer();
  SHOW(buffer->data == NULL), SHOW(buffer->length), SHOW(buffer->data_deallocator == NULL);
  *buffer = (TF_Buffer){"abc", 3, count_buffer};
  TF_DeleteBuffer(buffer), SHOW(calls);
  buffer = TF_NewBufferFromString(NULL, 0);
  SHOW(buffer->length), TF_DeleteBuffer(buffer);
}

static void tensors(void) {
  SHOW(TF_DataTypeSize((TF_DataType)0)), SHOW(TF_DataTypeSize((TF_DataType)999));
  for (int type = TF_FLOAT8_E4M3FNUZ; type <= TF_FLOAT4_E2M1FN; type++) SHOW(TF_DataTypeSize((TF_DataType)type));
  TF_Tensor* t = TF_NewTensor(TF_FLOAT, (int64_t[]){0}, 1, NULL, 0, count_call, NULL);
  print_tensor("no data", t), SHOW(calls);
  t = TF_NewTensor(TF_FLOAT, (int64_t[]){2}, 1, data, 64, count_call, NULL);
  SHOW(TF_TensorByteSize(t)), print_tensor("room to spare", t), SHOW(calls);
  SHOW(TF_AllocateTensor(TF_FLOAT, (int64_t[]){4}, 1, 15) == NULL);
  SHOW(TF_TensorDefaultAlignment() <= 64), SHOW(TF_Version()[0]);
}

static void graphs(void) {
  TF_Graph* g = TF_NewGraph();
  TF_Output x = placeholder(g, "x", TF_FLOAT), two = constant(g, "two", floats(2, data));
  TF_Output y = BINARY(g, "Add", "y", x, two), checked;
  TF_Buffer stack = {0}, junk = {"\xff", 1}, empty = {0};
  OK(TF_GraphToGraphDef(g, &stack, st));
  CODE("full buffer", TF_GraphToGraphDef(g, &stack, st));
  stack.data_deallocator((void*)stack.data, stack.length);
  TF_ImportGraphDefOptions* options = TF_NewImportGraphDefOptions();
  CODE("junk", TF_GraphImportGraphDef(g, &junk, options, st));
  CODE("empty", TF_GraphImportGraphDef(g, &empty, options, st));
  CODE("no op def", TF_GraphGetOpDef(g, "Absent", &empty, st));
  CODE("no such op", TF_FinishOperation(TF_NewOperation(g, "Absent", "a"), st));
  CODE("no inputs", TF_FinishOperation(TF_NewOperation(g, "Neg", "b"), st));
  CODE("no dtype", TF_FinishOperation(TF_NewOperation(g, "Placeholder", "c"), st));
  TF_OperationDescription* d = describe(g, "Cast", "d", x, NONE);
  TF_SetAttrInt(d, "DstT", 3);
  CODE("an int for a type", TF_FinishOperation(d, st));
  d = describe(g, "Cast", "e", x, NONE), TF_SetAttrType(d, "DstT", (TF_DataType)0);
  CODE("no type", TF_FinishOperation(d, st));
  d = describe(g, "MatMul", "f", x, x), TF_SetAttrString(d, "transpose_a", "yes", 3);
  CODE("a string for a bool", TF_FinishOperation(d, st));
  d = TF_NewOperation(g, "AddN", "i"), TF_AddInputList(d, NULL, 0);
  CODE("empty list", TF_FinishOperation(d, st));
  CODE("shapes clash", TF_FinishOperation(describe(g, "Add", "j", two, constant(g, "three", floats(3, data))), st));
  CODE("other shape", TF_GraphSetTensorShape(g, two, (int64_t[]){3}, 1, st));
  CODE("junk function", TF_FunctionImportFunctionDef("\xff", 1, st));
  CODE("no function", TF_GraphCopyFunction(g, NULL, NULL, st));
  d = describe(g, "CheckNumerics", "checked", UNARY(g, "Log", "log", UNARY(g, "Neg", "neg", x)), NONE);
  TF_SetAttrString(d, "message", "", 0), checked = finish(d);

  TF_Session* session = new_session(g);
  TF_Tensor *in = lent(3), *out[2], *both[] = {in, in};
  CODE("bad shape", TF_SessionRun(session, NULL, &x, &in, 1, &y, out, 1, NULL, 0, NULL, st));
  CODE("not a number", TF_SessionRun(session, NULL, &x, &in, 1, &checked, out, 1, NULL, 0, NULL, st));
  CODE("fed twice", TF_SessionRun(session, NULL, (TF_Output[]){x, x}, both, 2, &y, out, 1, NULL, 0, NULL, st));
  CODE("no such fetch", TF_SessionRun(session, NULL, &x, &in, 1, &OUT(y.oper, 3), out, 1, NULL, 0, NULL, st));
  CODE("no such feed", TF_SessionRun(session, NULL, &OUT(x.oper, 3), &in, 1, &two, out, 1, NULL, 0, NULL, st));
  CODE("nothing to do", TF_SessionRun(session, NULL, NULL, NULL, 0, NULL, NULL, 0, NULL, 0, NULL, st));
  CODE("junk options", TF_SessionRun(session, &junk, NULL, NULL, 0, &two, out, 1, NULL, 0, NULL, st));
  TF_DeleteTensor(in), SHOW(calls); /* no failure has kept it */
  in = lent(2);
  OK(TF_SessionRun(session, NULL, &x, &in, 1, (TF_Output[]){y, y}, out, 2, NULL, 0, NULL, st));
  TF_DeleteTensor(in), print_tensor("first", out[0]), print_tensor("again", out[1]);
  OK(TF_CloseSession(session, st));
  CODE("closed twice", TF_CloseSession(session, st));
  OK(TF_DeleteSession(session, st));
  SHOW(calls);
}

static void eager(void) {
  TFE_Context* context = TFE_NewContext(TFE_NewContextOptions(), st);
  CODE("rank of NULL", SHOW(TFE_TensorHandleNumDims(NULL, st)));
  CODE("value of NULL", SHOW(TFE_TensorHandleResolve(NULL, st) == NULL));
  CODE("device of NULL", SHOW(TFE_TensorHandleDeviceName(NULL, st) == NULL));
  CODE("copy of NULL", SHOW(TFE_TensorHandleCopySharingTensor(NULL, st) == NULL));
  TF_Tensor *a = lent(2), *b = lent(3);
  TFE_TensorHandle *x = TFE_NewTensorHandle(a, st), *y = TFE_NewTensorHandle(b, st), *sum;
  TF_DeleteTensor(a), TF_DeleteTensor(b), SHOW(calls);
  TFE_Op* op = TFE_NewOp(context, "AddV2", st);
  TFE_OpAddInput(op, x, st), TFE_OpAddInput(op, y, st);
  CODE("shapes clash", TFE_Execute(op, &sum, &(int){1}, st));
  TFE_DeleteOp(op), TFE_DeleteTensorHandle(x), TFE_DeleteTensorHandle(y), SHOW(calls);
  TFE_DeleteContext(context);
}

static void odd_folder(const char* model) {
  const char *serve = "serve", *name = "model \xff";
  if (symlink(model, name)) exit(1);
  CODE("not UTF-8", TF_LoadSessionFromSavedModel(TF_NewSessionOptions(), NULL, name, &serve, 1, TF_NewGraph(), NULL, st));
  unlink(name);
}

int main(int count, char** arguments) {
  setbuf(stdout, NULL);
  pthread_t threads[8];
  void* wrong;
  for (int i = 0; i < 8; i++) pthread_create(threads + i, NULL, first_calls, NULL);
  for (int i = 0; i < 8; i++) pthread_join(threads[i], &wrong), SHOW(wrong);
  st = TF_NewStatus();
  statuses_and_buffers(), tensors(), graphs(), eager(), odd_folder(arguments[1]);
  return 0;
}
