/* Statuses, buffers, tensors and strings. */
#include <errno.h>

#include "check.h"

static void count_call(void* data, size_t length, void* calls) { ++*(int*)calls; }
static void visit(const char* key, const char* value, void* capture) { printf("payload %s %s\n", key, value); }

int main(void) {
  st = TF_NewStatus();
  CODE("set", TF_SetStatus(st, TF_ABORTED, "why"));
  TF_SetPayload(st, "key", "value");
  TF_ForEachPayload(st, visit, NULL);
  puts(TF_Message(st));
  int numbers[] = {ENOENT, EACCES, EEXIST, ENOSPC, EINVAL, EIO, EISDIR, 0};
  for (int i = 0; i < 8; i++) CODE("errno", TF_SetStatusFromIOError(st, numbers[i], "file"));
  TF_Buffer* buffer = TF_NewBufferFromString("abc", 3);
  SHOW(TF_GetBuffer(buffer).length);
  TF_DeleteBuffer(buffer);
  for (int type = TF_FLOAT; type <= TF_FLOAT8_E4M3FN; type++) SHOW(TF_DataTypeSize((TF_DataType)type));

  static _Alignas(64) float data[32] = {1, 2, 3, 4, 5, 6, 7};
  int64_t dims[] = {2, 3}, flat[] = {6};
  int calls = 0;
  TF_Tensor* t = TF_NewTensor(TF_FLOAT, dims, 2, data, 24, count_call, &calls);
  SHOW(TF_TensorData(t) == data), SHOW(TF_TensorByteSize(t)), SHOW(TF_TensorIsAligned(t));
  TF_Tensor* bits = TF_AllocateTensor(TF_INT32, NULL, 0, 4);
  CODE("bitcast of another size", TF_TensorBitcastFrom(t, TF_DOUBLE, bits, flat, 1, st));
  OK(TF_TensorBitcastFrom(t, TF_INT32, bits, flat, 1, st));
  TF_SetShape(t, flat, 1);
  print_tensor("aligned", t), SHOW(calls);
  print_tensor("bits", bits), SHOW(calls);
  t = TF_NewTensor(TF_FLOAT, dims, 2, data + 1, 24, count_call, &calls);
  SHOW(TF_TensorData(t) == data + 1), SHOW(calls);
  print_tensor("unaligned", t), SHOW(calls);
  SHOW(TF_NewTensor(TF_FLOAT, dims, 2, data, 20, count_call, &calls) == NULL), SHOW(calls);
  print_tensor("empty", floats(0, data));
  TF_DeleteTensor(NULL);

  const char* words[] = {"", "short", "a string that is too long to be kept in place"};
  t = TF_AllocateTensor(TF_STRING, dims + 1, 1, 3 * sizeof(TF_TString));
  TF_TString* cells = (TF_TString*)TF_TensorData(t);
  for (int i = 0; i < 3; i++) {
    TF_StringInit(cells + i), TF_StringCopy(cells + i, words[i], strlen(words[i]));
    SHOW(TF_StringGetType(cells + i)), SHOW(TF_StringGetSize(cells + i)), SHOW(TF_StringGetCapacity(cells + i));
  }
  TF_StringAssignView(cells, "viewed", 4);
  TF_Graph* g = TF_NewGraph();
  TF_Output x = placeholder(g, "x", TF_STRING);
  print_run("strings", g, x, t, BINARY(g, "Add", "twice", x, x));

  TF_Session* session = new_session(g);
  x = placeholder(g, "numbers", TF_FLOAT);
  TF_Output same = UNARY(g, "Identity", "same", x);
  TF_Tensor* result;
  t = TF_NewTensor(TF_FLOAT, dims, 2, data, 24, count_call, &calls);
  OK(TF_SessionRun(session, NULL, &x, &t, 1, &same, &result, 1, NULL, 0, NULL, st));
  SHOW(TF_TensorData(result) == data); /* so the input wasn't copied */
  TF_DeleteTensor(t), SHOW(calls);
  TF_DeleteTensor(result), SHOW(calls);
  return 0;
}
