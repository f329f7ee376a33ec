/* Contexts, handles and ops. */
#include <pthread.h>

#include "eager_support.h"

static TFE_Context* context;
static TFE_TensorHandle* m;

static void contexts(void) {
  TFE_ContextOptions* options = TFE_NewContextOptions();
  TFE_ContextOptionsSetConfig(options, "\xff\xff\xff", 3, status);
  report("damaged config");
  OK(TFE_ContextOptionsSetConfig(options, "\x0a\x07\x0a\x03" "CPU\x10\x02", 9, status)); /* two CPUs */
  TFE_ContextOptionsSetDevicePlacementPolicy(options, TFE_DEVICE_PLACEMENT_EXPLICIT);
  TFE_Context* two;
  OK(two = TFE_NewContext(options, status));
  TFE_DeleteContextOptions(options);
  printf("policies: %d %d\n", TFE_ContextGetDevicePlacementPolicy(context), TFE_ContextGetDevicePlacementPolicy(two));
  TF_DeviceList* devices = TFE_ContextListDevices(two, status);
  for (int i = 0; i < TF_DeviceListCount(devices); i++)
    printf("%s %s\n", TF_DeviceListType(devices, i, status), TF_DeviceListName(devices, i, status));
  TF_DeleteDeviceList(devices);
  TFE_TensorHandle* moved;
  OK(moved = TFE_TensorHandleCopyToDevice(m, two, "CPU:1", status));
  printf("moved to %s\n", TFE_TensorHandleDeviceName(moved, status));
  TFE_TensorHandleCopyToDevice(m, two, "GPU:0", status);
  report("copy to an absent device");
  for (int policy = 3; policy >= 0; policy--) {
    TFE_ContextSetThreadLocalDevicePlacementPolicy(two, policy);
    TFE_Op* op = new_op(two, "AddV2", m, moved);
    OK(TFE_OpSetDevice(op, "/device:CPU:1", status));
    printf("policy %d on %s\n", TFE_ContextGetDevicePlacementPolicy(two), TFE_OpGetDevice(op, status));
    run("across devices", op);
  }
  TFE_DeleteTensorHandle(moved);
  TFE_DeleteContext(two);
}

static void handles(void) {
  printf("handle: type %d, rank %d, %ld elements, %ld columns\n", TFE_TensorHandleDataType(m),
         TFE_TensorHandleNumDims(m, status), (long)TFE_TensorHandleNumElements(m, status),
         (long)TFE_TensorHandleDim(m, 1, status));
  printf("on %s, %s\n", TFE_TensorHandleDeviceName(m, status), TFE_TensorHandleBackingDeviceName(m, status));
  TFE_TensorHandle *first = matrix(), *second = TFE_TensorHandleCopySharingTensor(first, status);
  TFE_DeleteTensorHandle(first);
  show("shared", second);
  TFE_TensorDebugInfo* info = TFE_TensorHandleTensorDebugInfo(second, status);
  printf("debug: %d %ld\n", TFE_TensorDebugInfoOnDeviceNumDims(info), (long)TFE_TensorDebugInfoOnDeviceDim(info, 0));
  TFE_DeleteTensorDebugInfo(info);
  TFE_DeleteTensorHandle(second);
  show("scalar", TFE_NewTensorHandleFromScalar(TF_FLOAT, &(float){2.5}, 4, status));
  printf("%d ", TFE_TensorHandleNumDims(NULL, status));
  report("null handle");
  TFE_TensorHandleResolve(NULL, status);
  report("resolving null");
  TFE_DeleteTensorHandle(NULL);
}

static void introspection(void) {
  TFE_Op* op = new_op(context, "MatMul", m, m);
  printf("%s on '%s', own context %d, %d inputs, same input %d\n", TFE_OpGetName(op, status),
         TFE_OpGetDevice(op, status), TFE_OpGetContext(op, status) == context, TFE_OpGetFlatInputCount(op, status),
         TFE_OpGetFlatInput(op, 1, status) == m);
  unsigned char is_list;
  printf("transpose_a: %d\n", TFE_OpGetAttrType(op, "transpose_a", &is_list, status));
  const char* attrs[][2] = {{"Conv2D", "strides"}, {"Conv2D", "padding"}, {"IdentityN", "T"},    {"Const", "value"},
                            {"Pack", "N"},         {"LeakyRelu", "alpha"}, {"Placeholder", "shape"}, {"If", "then_branch"}};
  for (int i = 0; i < 8; i++) {
    int type = TFE_OpNameGetAttrType(context, attrs[i][0], attrs[i][1], &is_list, status);
    printf("%s.%s: %d, list %d\n", attrs[i][0], attrs[i][1], type, is_list);
  }
  TFE_OpGetAttrType(op, "absent", &is_list, status);
  report("absent attribute");
  TFE_OpSetDevice(op, "no such:device", status);
  report("malformed device");
  TFE_DeleteOp(op);

  op = new_op(context, "IdentityN", NULL, NULL);
  TFE_OpGetInputLength(op, "input", status);
  report("length before inputs");
  OK(TFE_OpAddInputList(op, (TFE_TensorHandle*[]){m, integer(7)}, 2, status));
  printf("lengths: %d %d\n", TFE_OpGetInputLength(op, "input", status), TFE_OpGetOutputLength(op, "output", status));
  TFE_OpGetOutputLength(op, "absent", status);
  report("absent output");
  run("IdentityN", op);
  printf("stateful: %d %d, length in %s\n", TF_OpIsStateful("RandomUniform", status), TF_OpIsStateful("AddV2", status),
         TF_GetNumberAttrForOpListInput("ConcatV2", 0, status));
}

static void attributes(void) {
  TFE_Op* op = new_op(context, "MatMul", m, m);
  TFE_OpSetAttrBool(op, "transpose_a", 1);
  run("bool", op);
  op = new_op(context, "Cast", m, NULL);
  TFE_OpSetAttrType(op, "DstT", TF_INT32);
  run("type", op);
  op = new_op(context, "Split", integer(1), m);
  TFE_OpSetAttrInt(op, "num_split", 2);
  run("int", op);
  op = new_op(context, "LeakyRelu", handle_of(TF_FLOAT, &(float){-8}, 0, NULL), NULL);
  TFE_OpSetAttrFloat(op, "alpha", 0.25);
  run("float", op);
  op = new_op(context, "AsString", integer(42), NULL);
  TFE_OpSetAttrString(op, "fill", "0", 1);
  TFE_OpSetAttrInt(op, "width", 40);
  run("string", op);
  op = new_op(context, "Bucketize", m, NULL);
  TFE_OpSetAttrFloatList(op, "boundaries", (float[]){1.5, 3.5}, 2);
  run("floats", op);
  op = new_op(context, "Squeeze", handle_of(TF_FLOAT, &(float){1}, 2, (int64_t[]){1, 1}), NULL);
  TFE_OpSetAttrIntList(op, "squeeze_dims", (int64_t[]){0}, 1);
  run("ints", op);
  for (int rows = 2; rows < 4; rows++) {
    op = new_op(context, "EnsureShape", m, NULL);
    OK(TFE_OpSetAttrShape(op, "shape", (int64_t[]){rows, -1}, 2, status));
    run("shape", op);
  }
  op = new_op(context, "Const", NULL, NULL);
  TF_Tensor* value = tensor_of(TF_INT32, (int32_t[]){5, 6}, 1, (int64_t[]){2});
  OK(TFE_OpSetAttrTensor(op, "value", value, status));
  TF_DeleteTensor(value);
  TFE_OpSetAttrType(op, "dtype", TF_INT32);
  run("tensor", op);

  op = new_op(context, "ConcatV2", NULL, NULL);
  OK(TFE_OpAddInputList(op, (TFE_TensorHandle*[]){m, m}, 2, status));
  OK(TFE_OpAddInput(op, integer(0), status));
  run("list", op);
  op = new_op(context, "ConcatV2", m, m); /* a list may also come one tensor at a time */
  OK(TFE_OpAddInput(op, integer(1), status));
  TFE_OpSetAttrInt(op, "N", 2);
  TFE_OpSetAttrType(op, "T", TF_FLOAT);
  TFE_OpSetAttrType(op, "Tidx", TF_INT32);
  run("flat list", op);
}

static void list_attributes(void) {
  TFE_Op* op = new_op(context, "PlaceholderWithDefault", m, NULL);
  OK(TFE_OpSetAttrShape(op, "shape", NULL, -1, status));
  run("unknown rank", op);
  op = new_op(context, "FIFOQueueV2", NULL, NULL);
  TFE_OpSetAttrTypeList(op, "component_types", (TF_DataType[]){TF_FLOAT}, 1);
  OK(TFE_OpSetAttrShapeList(op, "shapes", (const int64_t*[]){(int64_t[]){3}}, (int[]){1}, 1, status));
  TFE_TensorHandle* queue;
  OK(TFE_Execute(op, &queue, &(int){1}, status));
  op = new_op(context, "QueueEnqueueV2", queue, NULL);
  OK(TFE_OpAddInputList(op, &m, 1, status));
  run("shapes", op);
  op = new_op(context, "VarHandleOp", NULL, NULL);
  TFE_OpSetAttrType(op, "dtype", TF_FLOAT);
  OK(TFE_OpSetAttrShape(op, "shape", NULL, 0, status));
  TFE_OpSetAttrStringList(op, "allowed_devices", (const void*[]){"/device:CPU:0"}, (size_t[]){13}, 1);
  TFE_TensorHandle* v;
  OK(TFE_Execute(op, &v, &(int){1}, status));
  printf("strings: type %d\n", TFE_TensorHandleDataType(v));

  op = new_op(context, "Neg", m, NULL);
  OK(TFE_Execute(op, &v, &(int){1}, status));
  printf("inputs after a run: %d\n", TFE_OpGetFlatInputCount(op, status));
  OK(TFE_OpAddInput(op, v, status));
  run("run again", op);
}

static void variables(void) {
  TFE_Op* op = new_op(context, "VarHandleOp", NULL, NULL);
  TFE_OpSetAttrType(op, "dtype", TF_FLOAT);
  OK(TFE_OpSetAttrShape(op, "shape", (int64_t[]){2, 2}, 2, status));
  TFE_OpSetAttrString(op, "shared_name", "v", 1);
  TFE_TensorHandle* v;
  OK(TFE_Execute(op, &v, &(int){1}, status));
  TFE_DeleteOp(op);
  const char* steps[] = {"ReadVariableOp", "AssignVariableOp", "AssignAddVariableOp", "ReadVariableOp"};
  for (int i = 0; i < 4; i++) {
    op = new_op(context, steps[i], v, steps[i][0] == 'A' ? m : NULL);
    TFE_OpSetAttrType(op, "dtype", TF_FLOAT);
    run(steps[i], op);
  }
  TFE_DeleteTensorHandle(v);
}

static void failures(void) {
  TFE_Op* op = TFE_NewOp(context, "NoSuchOp", status);
  report("unknown op");
  run("mixed types", new_op(context, "AddV2", m, integer(1)));
  run("too few inputs", new_op(context, "AddV2", m, NULL));
  run("wrong rank", new_op(context, "MatMul", integer(1), integer(1)));
  run("missing attribute", new_op(context, "Cast", m, NULL));
  op = new_op(context, "Cast", m, NULL);
  TFE_OpSetAttrInt(op, "DstT", 1);
  run("wrong kind of attribute", op);
  op = new_op(context, "Neg", m, NULL);
  TFE_OpSetAttrType(op, "T", TF_INT32);
  run("contradicted type", op);
  op = new_op(context, "Neg", m, NULL);
  OK(TFE_OpSetDevice(op, "/device:GPU:0", status));
  run("absent device", op);
  op = new_op(context, "Neg", m, NULL);
  TFE_TensorHandle* result;
  TFE_Execute(op, &result, &(int){0}, status);
  report("no room for results");
  TFE_DeleteOp(op);
}

static void asynchrony(void) {
  TFE_Context* later = new_context(1);
  run("async", new_op(later, "MatMul", m, m));
  TFE_TensorHandle* result;
  TFE_Op* op = new_op(later, "MatMul", m, handle_of(TF_FLOAT, (float[]){1, 2, 3}, 2, (int64_t[]){3, 1}));
  TFE_Execute(op, &result, &(int){1}, status);
  if (TF_GetCode(status) == TF_OK) TFE_TensorHandleResolve(result, status); /* either call may report it */
  report("async failure");
  TFE_DeleteOp(op);
}

static void shapes(void) {
  TFE_Op* op = new_op(context, "MatMul", NULL, NULL);
  TFE_OpSetAttrBool(op, "transpose_a", 1);
  TFE_OpSetAttrBool(op, "transpose_b", 0);
  TFE_OpSetAttrType(op, "T", TF_FLOAT);
  infer("product", op, 2, 2, (int64_t[]){-1, 3}, NULL);
  infer("unknown ranks", op, 2, -1, NULL, NULL);
  infer("vectors", op, 2, 1, (int64_t[]){3}, NULL);
  TFE_DeleteOp(op);
  op = new_op(context, "Reshape", NULL, NULL);
  TFE_OpSetAttrType(op, "T", TF_FLOAT);
  TFE_OpSetAttrType(op, "Tshape", TF_INT32);
  TF_Tensor* values[] = {NULL, tensor_of(TF_INT32, (int32_t[]){-1, 2}, 1, (int64_t[]){2})};
  infer("from a value", op, 2, 2, (int64_t[]){4, 3}, values);
  TFE_DeleteOp(op);
}

static void builders(void) {
  const char* cases[][2] = {{"Sqrt", "CPU"}, {"Sqrt", "TPU"}, {"NoSuchOp", "CPU"}, {"BitwiseAnd", "CPU"}};
  for (int i = 0; i < 4; i++) {
    TF_AttrBuilder* builder = TF_NewAttrBuilder(cases[i][0]);
    TF_AttrBuilderSetType(builder, "T", TF_FLOAT);
    TF_AttrBuilderCheckCanRunOnDevice(builder, cases[i][1], status);
    printf("%s on ", cases[i][0]);
    report(cases[i][1]);
    TF_DeleteAttrBuilder(builder);
  }
}

static void* square_often(void* total) {
  TF_Status* own = TF_NewStatus();
  for (int i = 0; i < 50; i++) {
    TFE_Op* op = TFE_NewOp(context, "Square", own);
    TFE_OpAddInput(op, m, own);
    TFE_TensorHandle* result;
    TFE_Execute(op, &result, &(int){1}, own);
    TF_Tensor* tensor = TFE_TensorHandleResolve(result, own);
    *(float*)total += ((float*)TF_TensorData(tensor))[3];
    TF_DeleteTensor(tensor);
    TFE_DeleteTensorHandle(result);
    TFE_DeleteOp(op);
  }
  TF_DeleteStatus(own);
  return NULL;
}

static void threads(void) {
  pthread_t workers[4];
  float totals[4] = {0};
  for (int i = 0; i < 4; i++) pthread_create(workers + i, NULL, square_often, totals + i);
  for (int i = 0; i < 4; i++) pthread_join(workers[i], NULL);
  printf("threads: %g %g %g %g\n", totals[0], totals[1], totals[2], totals[3]);
}

int main(void) {
  status = TF_NewStatus();
  context = new_context(0);
  m = matrix();
  contexts();
  handles();
  introspection();
  attributes();
  list_attributes();
  variables();
  failures();
  asynchrony();
  shapes();
  builders();
  threads();
  TFE_DeleteTensorHandle(m);
  TFE_DeleteContext(context);
  return 0;
}
