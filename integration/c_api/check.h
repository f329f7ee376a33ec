/* Shared by the clients. They print what they see, and the test compares that with TensorFlow's output. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "tensorflow/c/c_api.h"

static TF_Status* st;

/* Some of TensorFlow's functions leave an earlier error in place when they succeed. */
#define FRESH(call) TF_SetStatus(st, TF_OK, ""); call
#define OK(call) \
  do { FRESH(call); if (TF_GetCode(st)) { printf("line %d: %s\n", __LINE__, TF_Message(st)); exit(1); } } while (0)
#define CODE(label, call) do { FRESH(call); printf("%s: code %d\n", label, TF_GetCode(st)); } while (0)
#define SHOW(value) printf("%s = %lld\n", #value, (long long)(value))
#define OUT(oper, index) ((TF_Output){oper, index})

static inline TF_Tensor* floats(int count, const float* values) {
  int64_t dims[] = {count};
  TF_Tensor* t = TF_AllocateTensor(TF_FLOAT, dims, 1, count * sizeof(float));
  memcpy(TF_TensorData(t), values, count * sizeof(float));
  return t;
}

static inline TF_Tensor* scalar(TF_DataType type, const void* value) {
  TF_Tensor* t = TF_AllocateTensor(type, NULL, 0, TF_DataTypeSize(type));
  memcpy(TF_TensorData(t), value, TF_DataTypeSize(type));
  return t;
}

/* Prints a tensor, and deletes it. */
static inline void print_tensor(const char* label, TF_Tensor* t) {
  printf("%s: type %d [", label, TF_TensorType(t));
  for (int i = 0; i < TF_NumDims(t); i++) printf(" %d", (int)TF_Dim(t, i));
  printf(" ]");
  for (int i = 0; i < TF_TensorElementCount(t); i++) {
    if (TF_TensorType(t) == TF_FLOAT) printf(" %.5g", ((float*)TF_TensorData(t))[i]);
    if (TF_TensorType(t) == TF_INT32) printf(" %d", ((int*)TF_TensorData(t))[i]);
    if (TF_TensorType(t) == TF_STRING) {
      TF_TString* s = (TF_TString*)TF_TensorData(t) + i;
      printf(" '%.*s'", (int)TF_TString_GetSize(s), TF_TString_GetDataPointer(s));
    }
  }
  printf("\n");
  TF_DeleteTensor(t);
}

static inline TF_Output finish(TF_OperationDescription* d) {
  TF_Operation* made;
  OK(made = TF_FinishOperation(d, st));
  return OUT(made, 0);
}

static inline TF_Output placeholder(TF_Graph* g, const char* name, TF_DataType type) {
  TF_OperationDescription* d = TF_NewOperation(g, "Placeholder", name);
  TF_SetAttrType(d, "dtype", type);
  return finish(d);
}

/* Deletes the tensor. */
static inline TF_Output constant(TF_Graph* g, const char* name, TF_Tensor* t) {
  TF_OperationDescription* d = TF_NewOperation(g, "Const", name);
  TF_SetAttrType(d, "dtype", TF_TensorType(t));
  OK(TF_SetAttrTensor(d, "value", t, st));
  TF_DeleteTensor(t);
  return finish(d);
}

static inline TF_OperationDescription* describe(TF_Graph* g, const char* type, const char* name, TF_Output a, TF_Output b) {
  TF_OperationDescription* d = TF_NewOperation(g, type, name);
  TF_AddInput(d, a);
  if (b.oper) TF_AddInput(d, b);
  return d;
}

#define UNARY(g, type, name, a) finish(describe(g, type, name, a, OUT(NULL, 0)))
#define BINARY(g, type, name, a, b) finish(describe(g, type, name, a, b))

static inline TF_Session* new_session(TF_Graph* g) {
  TF_SessionOptions* options = TF_NewSessionOptions();
  TF_Session* session;
  OK(session = TF_NewSession(g, options, st));
  TF_DeleteSessionOptions(options);
  return session;
}

/* Prints y in a new session, with x fed a value, which is then deleted. */
static inline void print_run(const char* label, TF_Graph* g, TF_Output x, TF_Tensor* value, TF_Output y) {
  TF_Session* session = new_session(g);
  TF_Tensor* result;
  OK(TF_SessionRun(session, NULL, &x, &value, value != NULL, &y, &result, 1, NULL, 0, NULL, st));
  print_tensor(label, result);
  TF_DeleteTensor(value);
  OK(TF_DeleteSession(session, st));
}
