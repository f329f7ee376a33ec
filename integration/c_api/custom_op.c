/* An op that is defined in C: it scales a matrix, and counts its calls. */
#include <stdbool.h>

#include "eager_support.h"

/* TensorFlow's ops.h leaves these out, so that it is not valid C by itself. */
typedef struct TF_DimensionHandle TF_DimensionHandle;
typedef struct TF_OpDefinitionBuilder TF_OpDefinitionBuilder;
typedef struct TF_ShapeHandle TF_ShapeHandle;
typedef struct TF_ShapeInferenceContext TF_ShapeInferenceContext;

#include "tensorflow/c/kernels.h"
#include "tensorflow/c/ops.h"

typedef struct {
  float factor;
  int32_t calls;
} Scaler;

static void shape_function(TF_ShapeInferenceContext* context, TF_Status* s) {
  TF_ShapeHandle *shape = TF_NewShapeHandle(), *scalar = TF_ShapeInferenceContextScalar(context);
  TF_ShapeInferenceContextGetInput(context, 0, shape, s);
  TF_ShapeInferenceContextWithRank(context, shape, 2, shape, s);
  if (TF_GetCode(s) == TF_OK) {
    TF_ShapeInferenceContextSetOutput(context, 0, shape, s);
    TF_ShapeInferenceContextSetOutput(context, 1, scalar, s);
  }
  TF_DeleteShapeHandle(shape);
  TF_DeleteShapeHandle(scalar);
}

static void* create(TF_OpKernelConstruction* construction) {
  Scaler* scaler = calloc(1, sizeof(Scaler));
  TF_Status* s = TF_NewStatus();
  TF_OpKernelConstruction_GetAttrFloat(construction, "factor", &scaler->factor, s);
  char mode[8] = {0};
  int32_t count, size;
  int64_t axes[2];
  TF_OpKernelConstruction_GetAttrSize(construction, "mode", &count, &size, s);
  TF_OpKernelConstruction_GetAttrString(construction, "mode", mode, size, s);
  TF_OpKernelConstruction_GetAttrInt64List(construction, "axes", axes, 2, s);
  printf("kernel: factor %g, mode %s (%d %d), axes %ld %ld, has 'absent' %d\n", scaler->factor, mode, count, size,
         (long)axes[0], (long)axes[1], TF_OpKernelConstruction_HasAttr(construction, "absent", s));
  if (scaler->factor == 0) {
    TF_SetStatus(s, TF_FAILED_PRECONDITION, "the factor is zero");
    TF_OpKernelConstruction_Failure(construction, s);
  }
  TF_DeleteStatus(s);
  return scaler;
}

static void compute(void* kernel, TF_OpKernelContext* context) {
  Scaler* scaler = kernel;
  TF_Status* s = TF_NewStatus();
  TF_Tensor* x;
  TF_GetInput(context, 0, &x, s);
  if (TF_NumDims(x) != 2 || TF_NumInputs(context) != 1 || TF_NumOutputs(context) != 2) {
    TF_SetStatus(s, TF_OUT_OF_RANGE, "not a matrix");
    TF_OpKernelContext_Failure(context, s);
  } else {
    int64_t dims[] = {TF_Dim(x, 0), TF_Dim(x, 1)};
    TF_Tensor* y = TF_AllocateOutput(context, 0, TF_ExpectedOutputDataType(context, 0), dims, 2, TF_TensorByteSize(x), s);
    for (int i = 0; i < dims[0] * dims[1]; i++)
      ((float*)TF_TensorData(y))[i] = ((float*)TF_TensorData(x))[i] * scaler->factor;
    TF_DeleteTensor(y);
    scaler->calls++;
    TF_Tensor* calls = tensor_of(TF_INT32, &scaler->calls, 0, NULL);
    TF_SetOutput(context, 1, calls, s);
    TF_DeleteTensor(calls);
  }
  TF_DeleteTensor(x);
  TF_DeleteStatus(s);
}

static void define(void) {
  TF_OpDefinitionBuilder* op = TF_NewOpDefinitionBuilder("ScaleInC");
  TF_OpDefinitionBuilderAddInput(op, "x: T");
  TF_OpDefinitionBuilderAddOutput(op, "y: T");
  TF_OpDefinitionBuilderAddOutput(op, "calls: int32");
  TF_OpDefinitionBuilderAddAttr(op, "T: {float, double}");
  TF_OpDefinitionBuilderAddAttr(op, "factor: float = 2.0");
  TF_OpDefinitionBuilderAddAttr(op, "mode: {'fast', 'exact'} = 'exact'");
  TF_OpDefinitionBuilderAddAttr(op, "axes: list(int) >= 1 = [3, 4]");
  TF_OpDefinitionBuilderSetIsStateful(op, true);
  TF_OpDefinitionBuilderSetShapeInferenceFunction(op, shape_function);
  OK(TF_RegisterOpDefinition(op, status));
  TF_KernelBuilder* kernel = TF_NewKernelBuilder("ScaleInC", "CPU", create, compute, free);
  OK(TF_KernelBuilder_TypeConstraint(kernel, "T", TF_FLOAT, status));
  OK(TF_RegisterKernelBuilder("ScaleFloats", kernel, status));
}

/* Gives the input's shape without its first size, and then that size. */
static void rotate_shape(TF_ShapeInferenceContext* context, TF_Status* s) {
  TF_ShapeHandle* shape = TF_NewShapeHandle();
  TF_DimensionHandle* first = TF_NewDimensionHandle();
  TF_DataType type;
  TF_ShapeInferenceContext_GetAttrType(context, "T", &type, s);
  TF_ShapeInferenceContextGetInput(context, 0, shape, s);
  TF_ShapeInferenceContextWithRankAtLeast(context, shape, 1, shape, s);
  if (TF_GetCode(s) == TF_OK) {
    TF_ShapeInferenceContextDim(context, shape, 0, first);
    int64_t rank = TF_ShapeInferenceContextRank(context, shape);
    printf("type %d, rank %ld, first known %d\n", type, (long)rank, TF_DimensionHandleValueKnown(first));
    TF_ShapeHandle* last = TF_ShapeInferenceContextVectorFromSize(context, TF_DimensionHandleValue(first));
    TF_ShapeInferenceContextSubshape(context, shape, 1, rank, shape, s);
    TF_ShapeInferenceContextConcatenateShapes(context, shape, last, shape, s);
    TF_ShapeInferenceContextSetOutput(context, 0, shape, s);
    TF_DeleteShapeHandle(last);
  }
  TF_DeleteDimensionHandle(first);
  TF_DeleteShapeHandle(shape);
}

static void without_a_kernel(TFE_Context* context) {
  TF_OpDefinitionBuilder* builder = TF_NewOpDefinitionBuilder("RotateInC");
  TF_OpDefinitionBuilderAddInput(builder, "x: T");
  TF_OpDefinitionBuilderAddOutput(builder, "y: T");
  TF_OpDefinitionBuilderAddAttr(builder, "T: realnumbertype = DT_INT32");
  TF_OpDefinitionBuilderSetShapeInferenceFunction(builder, rotate_shape);
  OK(TF_RegisterOpDefinition(builder, status));
  TFE_Op* op = new_op(context, "RotateInC", NULL, NULL);
  TFE_OpSetAttrType(op, "T", TF_DOUBLE);
  infer("rotated", op, 1, 3, (int64_t[]){2, -1, 4}, NULL);
  infer("rotated", op, 1, 2, (int64_t[]){-1, 4}, NULL);
  infer("scalar", op, 1, 0, NULL, NULL);
  TFE_DeleteOp(op);
  run("never given a kernel", new_op(context, "RotateInC", integer(1), NULL));
}

static void in_a_graph(void) {
  TF_Graph* graph = TF_NewGraph();
  TF_OperationDescription* description = TF_NewOperation(graph, "Placeholder", "x");
  TF_SetAttrType(description, "dtype", TF_FLOAT);
  TF_SetAttrShape(description, "shape", (int64_t[]){-1, 2}, 2);
  TF_Output x = {0}, y = {0};
  OK(x.oper = TF_FinishOperation(description, status));
  description = TF_NewOperation(graph, "ScaleInC", "y");
  TF_AddInput(description, x);
  TF_SetAttrFloat(description, "factor", 10);
  OK(y.oper = TF_FinishOperation(description, status));
  int64_t dims[2];
  OK(TF_GraphGetTensorShape(graph, y, dims, 2, status));
  printf("static shape: %ld %ld\n", (long)dims[0], (long)dims[1]);
  TF_SessionOptions* options = TF_NewSessionOptions();
  TF_Session* session;
  OK(session = TF_NewSession(graph, options, status));
  TF_Tensor *fed = tensor_of(TF_FLOAT, (float[]){1, 2}, 2, (int64_t[]){1, 2}), *fetched;
  OK(TF_SessionRun(session, NULL, &x, &fed, 1, &y, &fetched, 1, NULL, 0, NULL, status));
  show_tensor("session", fetched);
  OK(TF_DeleteSession(session, status));
}

int main(void) {
  status = TF_NewStatus();
  define();
  TFE_Context* context = new_context(0);
  TFE_TensorHandle* m = matrix();
  run("first", new_op(context, "ScaleInC", m, NULL));
  run("second", new_op(context, "ScaleInC", m, NULL));
  for (int factor = 0; factor < 6; factor += 3) {
    TFE_Op* op = new_op(context, "ScaleInC", m, NULL);
    TFE_OpSetAttrFloat(op, "factor", factor);
    run("factor", op);
  }
  run("kernel's failure", new_op(context, "ScaleInC", handle_of(TF_FLOAT, &(float){1}, 0, NULL), NULL));
  run("no kernel", new_op(context, "ScaleInC", handle_of(TF_DOUBLE, &(double){1}, 0, NULL), NULL));
  run("refused type", new_op(context, "ScaleInC", integer(1), NULL));

  TFE_Op* op = new_op(context, "ScaleInC", NULL, NULL);
  TFE_OpSetAttrType(op, "T", TF_FLOAT);
  infer("shape", op, 1, 2, (int64_t[]){-1, 5}, NULL);
  infer("unknown rank", op, 1, -1, NULL, NULL);
  infer("wrong rank", op, 1, 1, (int64_t[]){5}, NULL);
  TFE_DeleteOp(op);
  without_a_kernel(context);
  in_a_graph();
  return 0;
}
