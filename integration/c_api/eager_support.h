/* What the clients of the eager API share. Each prints what it sees, and the tests compare the text. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "tensorflow/c/c_api.h"
#include "tensorflow/c/c_api_experimental.h"
#include "tensorflow/c/eager/c_api.h"

static TF_Status* status;

#define OK(call)                                                                  \
  do {                                                                            \
    call;                                                                         \
    if (TF_GetCode(status) != TF_OK) {                                            \
      fprintf(stderr, "%s:%d: %s\n", __FILE__, __LINE__, TF_Message(status));     \
      exit(1);                                                                    \
    }                                                                             \
  } while (0)

/* Prints the last call's code, and clears it. */
static inline void report(const char* label) {
  printf("%s: code %d\n", label, TF_GetCode(status));
  TF_SetStatus(status, TF_OK, "");
}

static inline TF_Tensor* tensor_of(TF_DataType type, const void* data, int rank, const int64_t* dims) {
  size_t size = TF_DataTypeSize(type);
  for (int i = 0; i < rank; i++) size *= dims[i];
  TF_Tensor* tensor = TF_AllocateTensor(type, dims, rank, size);
  memcpy(TF_TensorData(tensor), data, size);
  return tensor;
}

static inline TFE_TensorHandle* handle_of(TF_DataType type, const void* data, int rank, const int64_t* dims) {
  TF_Tensor* tensor = tensor_of(type, data, rank, dims);
  TFE_TensorHandle* handle;
  OK(handle = TFE_NewTensorHandle(tensor, status));
  TF_DeleteTensor(tensor);
  return handle;
}

static inline TFE_TensorHandle* matrix(void) {
  return handle_of(TF_FLOAT, (float[]){1, 2, 3, 4}, 2, (int64_t[]){2, 2});
}

static inline TFE_TensorHandle* integer(int32_t value) { return handle_of(TF_INT32, &value, 0, NULL); }

static inline void show_tensor(const char* label, TF_Tensor* tensor) {
  printf("%s: type %d [", label, TF_TensorType(tensor));
  for (int i = 0; i < TF_NumDims(tensor); i++) printf(i ? " %ld" : "%ld", (long)TF_Dim(tensor, i));
  printf("]");
  void* data = TF_TensorData(tensor);
  for (int64_t i = 0; i < TF_TensorElementCount(tensor); i++) {
    if (TF_TensorType(tensor) == TF_FLOAT) printf(" %g", ((float*)data)[i]);
    if (TF_TensorType(tensor) == TF_INT32) printf(" %d", ((int32_t*)data)[i]);
    if (TF_TensorType(tensor) == TF_STRING) {
      TF_TString* text = (TF_TString*)data + i;
      printf(" '%.*s'", (int)TF_StringGetSize(text), TF_StringGetDataPointer(text));
    }
  }
  printf("\n");
}

static inline void show(const char* label, TFE_TensorHandle* handle) {
  TF_Tensor* tensor;
  OK(tensor = TFE_TensorHandleResolve(handle, status));
  show_tensor(label, tensor);
  TF_DeleteTensor(tensor);
}

static inline TFE_Context* new_context(unsigned char async) {
  TFE_ContextOptions* options = TFE_NewContextOptions();
  TFE_ContextOptionsSetAsync(options, async);
  TFE_Context* context;
  OK(context = TFE_NewContext(options, status));
  TFE_DeleteContextOptions(options);
  return context;
}

/* An op with up to two inputs. */
static inline TFE_Op* new_op(TFE_Context* context, const char* name, TFE_TensorHandle* a, TFE_TensorHandle* b) {
  TFE_Op* op;
  OK(op = TFE_NewOp(context, name, status));
  if (a) OK(TFE_OpAddInput(op, a, status));
  if (b) OK(TFE_OpAddInput(op, b, status));
  return op;
}

/* Runs and deletes an op, and prints its results or its code. */
static inline void run(const char* label, TFE_Op* op) {
  TFE_TensorHandle* results[4];
  int count = 4;
  TFE_Execute(op, results, &count, status);
  if (TF_GetCode(status) != TF_OK) count = 0;
  if (!count) report(label);
  for (int i = 0; i < count; i++) {
    show(label, results[i]);
    TFE_DeleteTensorHandle(results[i]);
  }
  TFE_DeleteOp(op);
}

/* Prints the shapes that an op gives for one or two inputs of the same shape, or its code. */
static inline void infer(const char* label, TFE_Op* op, int inputs, int rank, int64_t* dims, TF_Tensor** values) {
  TF_ShapeAndTypeList *given = TF_NewShapeAndTypeList(inputs), *found = NULL;
  for (int i = 0; i < inputs; i++) {
    if (rank < 0 || (values && values[i])) TF_ShapeAndTypeListSetUnknownShape(given, i);
    else TF_ShapeAndTypeListSetShape(given, i, dims, rank);
  }
  TFE_InferShapes(op, given, values, NULL, NULL, &found, NULL, status);
  if (TF_GetCode(status) != TF_OK) report(label);
  for (int i = 0; found && i < found->num_items; i++) {
    printf("%s: rank %d", label, found->items[i].num_dims);
    for (int j = 0; j < found->items[i].num_dims; j++) printf(" %ld", (long)found->items[i].dims[j]);
    printf("\n");
  }
  TF_DeleteShapeAndTypeList(given);
  TF_DeleteShapeAndTypeList(found);
}
