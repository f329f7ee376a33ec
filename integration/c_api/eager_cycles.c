/* Creates and deletes each kind of eager object many times, and says whether memory stayed flat.
   With --verbose, also prints the growth and the time of a cycle. */
#include <time.h>
#include <unistd.h>

#include "eager_support.h"
#include "tensorflow/c/eager/c_api_unified_experimental.h"

enum { CYCLES = 100000, WARM_UP = 5000, SLACK_KIB = 1024 }; /* a leak of 11 bytes a cycle would exceed it */

static TFE_Context* context;

static long resident_kib(void) {
  long pages = 0;
  FILE* file = fopen("/proc/self/statm", "r");
  if (fscanf(file, "%*d %ld", &pages) != 1) exit(1);
  fclose(file);
  return pages * sysconf(_SC_PAGESIZE) / 1024;
}

static void eager_op(void) {
  TFE_TensorHandle *x = matrix(), *y;
  TFE_Op* op = new_op(context, "AddV2", x, x);
  OK(TFE_Execute(op, &y, &(int){1}, status));
  TF_DeleteTensor(TFE_TensorHandleResolve(y, status));
  TFE_DeleteOp(op);
  TFE_DeleteTensorHandle(x);
  TFE_DeleteTensorHandle(y);
}

static void abstract_op(void) {
  static TF_ExecutionContext* eager;
  if (!eager) eager = TF_NewEagerExecutionContext(TFE_NewContextOptions(), status);
  TF_AbstractTensor* x = TF_CreateAbstractTensorFromEagerTensor(matrix(), status);
  TF_AbstractOp* op = TF_NewAbstractOp(eager);
  TF_OutputList* outputs = TF_NewOutputList();
  TF_AbstractOpSetOpType(op, "Neg", status);
  TF_OutputListSetNumOutputs(outputs, 1, status);
  OK(TF_ExecuteOperation(op, 1, &x, outputs, status));
  TF_DeleteAbstractTensor(TF_OutputListGet(outputs, 0));
  TF_DeleteAbstractTensor(x);
  TF_DeleteOutputList(outputs);
  TF_DeleteAbstractOp(op);
}

static void builders(void) {
  TFE_DeleteContextOptions(TFE_NewContextOptions());
  TF_DeleteAttrBuilder(TF_NewAttrBuilder("Neg"));
  TF_ShapeAndTypeList* shapes = TF_NewShapeAndTypeList(1);
  TF_ShapeAndTypeListSetShape(shapes, 0, (int64_t[]){2, 3}, 2);
  TF_DeleteShapeAndTypeList(shapes);
}

static void measure(const char* label, void (*cycle)(void), int verbose) {
  for (int i = 0; i < WARM_UP; i++) cycle();
  long before = resident_kib();
  clock_t start = clock();
  for (int i = 0; i < CYCLES; i++) cycle();
  double microseconds = 1e6 * (clock() - start) / CLOCKS_PER_SEC / CYCLES;
  long growth = resident_kib() - before;
  printf("%s: %s\n", label, growth < SLACK_KIB ? "flat" : "grows");
  if (verbose) printf("  %ld KiB in all, %.1f us of CPU a cycle\n", growth, microseconds);
}

int main(int argc, char** argv) {
  status = TF_NewStatus();
  context = new_context(0);
  int verbose = argc > 1 && !strcmp(argv[1], "--verbose");
  measure("eager op", eager_op, verbose);
  measure("abstract op", abstract_op, verbose);
  measure("builders", builders, verbose);
  return 0;
}
