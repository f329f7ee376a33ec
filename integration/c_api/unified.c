/* One model, run eagerly and then traced to a function. */
#include "eager_support.h"
#include "tensorflow/c/eager/c_api_unified_experimental.h"

/* Applies an op to two tensors. Only traced ops have names. */
static TF_OutputList* apply(TF_ExecutionContext* context, const char* type, const char* name, int results,
                            TF_AbstractTensor* a, TF_AbstractTensor* b) {
  TF_AbstractOp* op = TF_NewAbstractOp(context);
  OK(TF_AbstractOpSetOpType(op, type, status));
  if (name) OK(TF_AbstractOpSetOpName(op, name, status));
  TF_OutputList* outputs = TF_NewOutputList();
  OK(TF_OutputListSetNumOutputs(outputs, results, status));
  TF_ExecuteOperation(op, 2, (TF_AbstractTensor*[]){a, b}, outputs, status);
  TF_DeleteAbstractOp(op);
  return outputs;
}

/* Gives x y and x y + x. */
static TF_OutputList* model(TF_ExecutionContext* context, int traced, TF_AbstractTensor* x, TF_AbstractTensor* y) {
  TF_OutputList *results, *sum;
  OK(results = apply(context, "MatMul", traced ? "product" : NULL, 1, x, y));
  OK(sum = apply(context, "AddV2", traced ? "sum" : NULL, 1, TF_OutputListGet(results, 0), x));
  OK(TF_OutputListPushBack(results, TF_OutputListGet(sum, 0), status));
  TF_DeleteOutputList(sum);
  return results;
}

static void show_all(const char* label, TF_OutputList* list) {
  for (int i = 0; i < TF_OutputListNumOutputs(list); i++) {
    show(label, TF_AbstractTensorGetEagerTensor(TF_OutputListGet(list, i), status));
    TF_DeleteAbstractTensor(TF_OutputListGet(list, i));
  }
  TF_DeleteOutputList(list);
}

/* Traces a function that adds to a variable, and calls it directly and as a branch. */
static void with_a_variable(TF_ExecutionContext* eager) {
  TF_ExecutionContext* tracing = TF_CreateFunction("increase", status);
  TF_AbstractTensor* variable = TF_AddFunctionParameter(tracing, TF_RESOURCE, (TF_Shape){0, NULL}, status);
  TF_AbstractTensor* step = TF_AddFunctionParameter(tracing, TF_INT32, (TF_Shape){0, NULL}, status);
  TF_OutputList* results;
  OK(results = apply(tracing, "AssignAddVariableOp", "add", 0, variable, step));
  OK(TF_OutputListPushBack(results, step, status));
  TF_AbstractFunction* function;
  OK(function = TF_FinalizeFunction(tracing, results, status));
  OK(TF_ExecutionContextRegisterFunction(eager, function, status));

  TFE_Context* context = TF_ExecutionContextGetTFEContext(eager, status);
  TFE_Op* op = new_op(context, "VarHandleOp", NULL, NULL);
  TFE_OpSetAttrType(op, "dtype", TF_INT32);
  OK(TFE_OpSetAttrShape(op, "shape", NULL, 0, status));
  TFE_TensorHandle* v;
  OK(TFE_Execute(op, &v, &(int){1}, status));
  run("assign", new_op(context, "AssignVariableOp", v, integer(100)));
  run("increase", new_op(context, "increase", v, integer(20)));
  op = new_op(context, "If", integer(1), NULL);
  OK(TFE_OpAddInputList(op, (TFE_TensorHandle*[]){v, integer(3)}, 2, status));
  TFE_OpSetAttrTypeList(op, "Tout", (TF_DataType[]){TF_INT32}, 1);
  TFE_OpSetAttrFunction(op, "then_branch", new_op(context, "increase", NULL, NULL));
  TFE_OpSetAttrFunctionName(op, "else_branch", "increase", 8);
  run("branch", op);
  op = new_op(context, "ReadVariableOp", v, NULL);
  TFE_OpSetAttrType(op, "dtype", TF_INT32);
  run("variable", op);
}

int main(void) {
  status = TF_NewStatus();
  TFE_ContextOptions* options = TFE_NewContextOptions();
  TF_ExecutionContext *eager, *tracing;
  OK(eager = TF_NewEagerExecutionContext(options, status));
  TFE_DeleteContextOptions(options);
  TF_AbstractTensor* m = TF_CreateAbstractTensorFromEagerTensor(matrix(), status);
  show_all("eager", model(eager, 0, m, m));

  TF_SetTracingImplementation("absent", status);
  report("unknown implementation");
  OK(TF_SetTracingImplementation("graphdef", status));
  OK(tracing = TF_CreateFunction("model", status));
  TF_AbstractTensor *x, *y;
  OK(x = TF_AddFunctionParameter(tracing, TF_FLOAT, (TF_Shape){-1, NULL}, status));
  OK(y = TF_AddFunctionParameter(tracing, TF_FLOAT, (TF_Shape){2, (int64_t[]){2, -1}}, status));
  TF_OutputList* results = model(tracing, 1, x, y);

  TF_AbstractTensorGetEagerTensor(x, status);
  report("value of a traced tensor");
  TF_ExecutionContextGetTFEContext(tracing, status);
  report("eager context of a trace");
  TF_AddFunctionParameter(eager, TF_FLOAT, (TF_Shape){-1, NULL}, status);
  report("parameter of an eager context");
  TF_AbstractOp* op = TF_NewAbstractOp(tracing);
  TF_AbstractOpSetOpName(op, "early", status);
  report("name before type");
  OK(TF_AbstractOpSetOpType(op, "Neg", status));
  TF_DeleteAbstractOp(op);
  apply(tracing, "AddV2", "mixed", 1, m, m);
  report("eager tensor in a trace");

  TF_AbstractFunction* function;
  OK(function = TF_FinalizeFunction(tracing, results, status));
  TF_DeleteOutputList(results);
  OK(TF_ExecutionContextRegisterFunction(eager, function, status));
  TF_DeleteAbstractFunction(function);
  OK(results = apply(eager, "model", NULL, 2, m, m));
  show_all("traced", results);

  TFE_Context* context = TF_ExecutionContextGetTFEContext(eager, status);
  TFE_TensorHandle* handle = TF_AbstractTensorGetEagerTensor(m, status);
  printf("registered: %d\n", TFE_ContextHasFunction(context, "model"));
  run("as an op", new_op(context, "model", handle, handle));
  run("wrong argument", new_op(context, "model", handle, integer(1)));
  TFE_Op* call = new_op(context, "PartitionedCall", NULL, NULL);
  OK(TFE_OpAddInputList(call, (TFE_TensorHandle*[]){handle, handle}, 2, status));
  TFE_OpSetAttrTypeList(call, "Tout", (TF_DataType[]){TF_FLOAT, TF_FLOAT}, 2);
  TFE_OpSetAttrFunctionName(call, "f", "model", 5);
  run("as an attribute", call);
  OK(TFE_ContextRemoveFunction(context, "model", status));
  printf("registered: %d\n", TFE_ContextHasFunction(context, "model"));
  TFE_ContextRemoveFunction(context, "model", status);
  report("removed twice");
  TFE_ContextAddFunctionDef(context, "\xff\xff", 2, status);
  report("damaged FunctionDef");
  with_a_variable(eager);
  TF_DeleteAbstractTensor(m);
  TF_DeleteExecutionContext(eager);
  return 0;
}
