/* A tape that is started in C sees the unified API's ops, and a function that it has traced. */
#include <pthread.h>

#include "../eager_support.h"
#include "thalweg/tape.h"

static TF_OutputList* multiply(TF_ExecutionContext* context, const char* type, TF_AbstractTensor* a,
                               TF_AbstractTensor* b) {
  TF_AbstractOp* op = TF_NewAbstractOp(context);
  TF_OutputList* outputs = TF_NewOutputList();
  OK(TF_AbstractOpSetOpType(op, type, status));
  OK(TF_ExecuteOperation(op, 2, (TF_AbstractTensor*[]){a, b}, outputs, status));
  TF_DeleteAbstractOp(op);
  return outputs;
}

static void* finish_elsewhere(void* tape) {
  Thalweg_FinishTape(tape, NULL, NULL, status);
  printf("another thread: code %d\n", TF_GetCode(status));
  return NULL;
}

int main(void) {
  status = TF_NewStatus();
  TF_ExecutionContext* eager = TF_NewEagerExecutionContext(TFE_NewContextOptions(), status);
  TF_ExecutionContext* tracing = TF_CreateFunction("times", status);
  TF_AbstractTensor* a = TF_AddFunctionParameter(tracing, TF_FLOAT, (TF_Shape){-1, NULL}, status);
  TF_AbstractTensor* b = TF_AddFunctionParameter(tracing, TF_FLOAT, (TF_Shape){-1, NULL}, status);
  TF_AbstractFunction* times = TF_FinalizeFunction(tracing, multiply(tracing, "Mul", a, b), status);
  OK(TF_ExecutionContextRegisterFunction(eager, times, status));

  TF_AbstractTensor *sources[2], *gradients[2];
  for (int i = 0; i < 2; i++) sources[i] = TF_CreateAbstractTensorFromEagerTensor(matrix(), status);
  Thalweg_Tape* tape;
  OK(tape = Thalweg_StartTape(sources, 2, status));
  pthread_t thread;
  pthread_create(&thread, NULL, finish_elsewhere, tape), pthread_join(thread, NULL);
  TF_AbstractTensor* square = TF_OutputListGet(multiply(eager, "Mul", sources[0], sources[0]), 0);
  TF_AbstractTensor* cube = TF_OutputListGet(multiply(eager, "times", square, sources[0]), 0);
  OK(Thalweg_FinishTape(tape, cube, gradients, status));
  show("gradient", TF_AbstractTensorGetEagerTensor(gradients[0], status));
  printf("unused: %s\n", gradients[1] ? "a tensor" : "NULL");
  return 0;
}
