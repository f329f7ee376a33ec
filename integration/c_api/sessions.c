/* Sessions, threads and SavedModels. The argument is a model's folder. */
#include <pthread.h>

#include "check.h"
#include "tensorflow/c/c_api_experimental.h"

static TF_Graph* g;
static TF_Session* session;
static TF_Output x;

/* Extends the shared graph and runs it. Gives the number of wrong results. */
static void* work(void* number) {
  TF_Status* status = TF_NewStatus();
  size_t wrong = 0;
  for (int step = 0; step < 5; step++) {
    char name[32];
    sprintf(name, "op_%zu_%d", (size_t)number, step);
    TF_Output y = OUT(TF_FinishOperation(describe(g, "Add", name, x, x), status), 0);
    for (float value = 0; value < 50; value++) {
      TF_Tensor *in = floats(1, &value), *out;
      TF_SessionRun(session, NULL, &x, &in, 1, &y, &out, 1, NULL, 0, NULL, status);
      wrong += TF_GetCode(status) || *(float*)TF_TensorData(out) != 2 * value;
      TF_DeleteTensor(in), TF_DeleteTensor(out);
    }
  }
  return (void*)wrong;
}

static void variables(void) {
  TF_OperationDescription* d = TF_NewOperation(g, "VarHandleOp", "v");
  TF_SetAttrType(d, "dtype", TF_FLOAT), TF_SetAttrShape(d, "shape", (int64_t[]){2}, 1);
  TF_SetAttrString(d, "shared_name", "v", 1);
  TF_Output v = finish(d);
  const TF_Operation* assign = BINARY(g, "AssignVariableOp", "assign", v, x).oper;
  const TF_Operation* add = BINARY(g, "AssignAddVariableOp", "add", v, x).oper;
  d = describe(g, "ReadVariableOp", "read", v, OUT(NULL, 0)), TF_SetAttrType(d, "dtype", TF_FLOAT);
  TF_Output read = finish(d);
  TF_Tensor *in = floats(2, (float[]){1, 2}), *out;
  CODE("no value yet", TF_SessionRun(session, NULL, NULL, NULL, 0, &read, &out, 1, NULL, 0, NULL, st));
  OK(TF_SessionRun(session, NULL, &x, &in, 1, NULL, NULL, 0, &assign, 1, NULL, st));
  for (int i = 0; i < 40; i++) OK(TF_SessionRun(session, NULL, &x, &in, 1, NULL, NULL, 0, &add, 1, NULL, st));
  OK(TF_SessionRun(session, NULL, NULL, NULL, 0, &read, &out, 1, NULL, 0, NULL, st));
  print_tensor("variable", out), print_tensor("input", in);
}

/* Large updates work in place, which must not reach the memory of an input. */
static void large_variable(void) {
  enum { SIZE = 1 << 20 };
  TF_OperationDescription* d = TF_NewOperation(g, "VarHandleOp", "large");
  TF_SetAttrType(d, "dtype", TF_FLOAT), TF_SetAttrShape(d, "shape", (int64_t[]){SIZE}, 1);
  TF_SetAttrString(d, "shared_name", "large", 5);
  TF_Output v = finish(d);
  const TF_Operation* assign = BINARY(g, "AssignVariableOp", "set_large", v, x).oper;
  const TF_Operation* add = BINARY(g, "AssignAddVariableOp", "add_large", v, x).oper;
  d = describe(g, "ReadVariableOp", "read_large", v, OUT(NULL, 0)), TF_SetAttrType(d, "dtype", TF_FLOAT);
  TF_Output read = finish(d);
  static float values[SIZE] = {1};
  TF_Tensor *in = floats(SIZE, values), *out[30];
  OK(TF_SessionRun(session, NULL, &x, &in, 1, NULL, NULL, 0, &assign, 1, NULL, st));
  for (int i = 0; i < 30; i++) {
    OK(TF_SessionRun(session, NULL, &x, &in, 1, NULL, NULL, 0, &add, 1, NULL, st));
    OK(TF_SessionRun(session, NULL, NULL, NULL, 0, &read, out + i, 1, NULL, 0, NULL, st));
  }
  SHOW(*(float*)TF_TensorData(in));
  for (int i = 0; i < 30; i++) SHOW(*(float*)TF_TensorData(out[i])), TF_DeleteTensor(out[i]);
}

static void saved_model(const char* folder, TF_SessionOptions* options) {
  const char *serve = "serve", *other = "other";
  TF_Graph* graph = TF_NewGraph();
  TF_Buffer* meta = TF_NewBuffer();
  CODE("no model", TF_LoadSessionFromSavedModel(options, NULL, "absent", &serve, 1, graph, NULL, st));
  CODE("no such tag", TF_LoadSessionFromSavedModel(options, NULL, folder, &other, 1, graph, NULL, st));
  TF_Session* loaded;
  OK(loaded = TF_LoadSessionFromSavedModel(options, NULL, folder, &serve, 1, graph, meta, st));
  SHOW(meta->length > 0);
  TF_Output in = OUT(TF_GraphOperationByName(graph, "serving_default_x"), 0);
  TF_Output out = OUT(TF_GraphOperationByName(graph, "StatefulPartitionedCall"), 0);
  TF_DeleteGraph(graph); /* the session keeps it */
  TF_Tensor *value = floats(2, (float[]){1, 2}), *result;
  OK(TF_SessionRun(loaded, NULL, &in, &value, 1, &out, &result, 1, NULL, 0, NULL, st));
  print_tensor("model", result);
  OK(TF_DeleteSession(loaded, st));
}

int main(int count, char** arguments) {
  st = TF_NewStatus(), g = TF_NewGraph();
  TF_SessionOptions *options = TF_NewSessionOptions(), *bad = TF_NewSessionOptions();
  CODE("damaged config", TF_SetConfig(bad, "\xff", 1, st));
  TF_SetTarget(bad, "nonsense");
  CODE("no such target", TF_NewSession(g, bad, st));
  OK(TF_SetConfig(options, "\x10\x01", 2, st));
  TF_EnableXLACompilation(options, 0);
  OK(session = TF_NewSession(g, options, st));
  TF_DeviceList* devices = TF_SessionListDevices(session, st);
  printf("%s %s\n", TF_DeviceListName(devices, 0, st), TF_DeviceListType(devices, 0, st));
  CODE("no device", TF_DeviceListName(devices, 9, st));
  TF_DeleteDeviceList(devices);

  x = placeholder(g, "x", TF_FLOAT);
  TF_Output y = BINARY(g, "Add", "y", x, constant(g, "c", floats(2, (float[]){1, 2})));
  TF_Tensor *three = floats(3, (float[]){1, 2, 3}), *integer = scalar(TF_INT32, &(int){1}), *out;
  CODE("not fed", TF_SessionRun(session, NULL, NULL, NULL, 0, &y, &out, 1, NULL, 0, NULL, st));
  CODE("bad shape", TF_SessionRun(session, NULL, &x, &three, 1, &y, &out, 1, NULL, 0, NULL, st));
  CODE("bad dtype", TF_SessionRun(session, NULL, &x, &integer, 1, &y, &out, 1, NULL, 0, NULL, st));
  SHOW(out == NULL);
  variables(), large_variable();
  pthread_t threads[4];
  void* wrong;
  for (size_t i = 0; i < 4; i++) pthread_create(threads + i, NULL, work, (void*)i);
  for (size_t i = 0; i < 4; i++) pthread_join(threads[i], &wrong), SHOW(wrong);
  OK(TF_CloseSession(session, st));
  CODE("closed", TF_SessionRun(session, NULL, &x, &three, 1, &x, &out, 1, NULL, 0, NULL, st));
  OK(TF_DeleteSession(session, st));
  saved_model(arguments[1], options);
  return 0;
}
