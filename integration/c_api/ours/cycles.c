/* Prints how many KiB the process grows over some cycles of making and deleting things. */
#include <unistd.h>

#include "../check.h"

static long resident(void) {
  long pages = 0;
  FILE* file = fopen("/proc/self/statm", "r");
  if (fscanf(file, "%*d %ld", &pages) != 1) exit(1);
  fclose(file);
  return pages * sysconf(_SC_PAGESIZE) / 1024;
}

static void free_data(void* data, size_t length, void* unused) { free(data); }

int main(int count, char** arguments) {
  st = TF_NewStatus();
  TF_Graph* g = TF_NewGraph();
  TF_Output x = placeholder(g, "x", TF_FLOAT), y = UNARY(g, "Neg", "y", x);
  TF_Session* session = new_session(g);
  long before = 0;
  for (int cycle = -3000; cycle < atoi(arguments[1]); cycle++) {
    if (cycle == 0) before = resident();
    TF_Tensor *in = TF_NewTensor(TF_FLOAT, (int64_t[]){64}, 1, calloc(64, 4), 256, free_data, NULL), *out;
    OK(TF_SessionRun(session, NULL, &x, &in, 1, &y, &out, 1, NULL, 0, NULL, st));
    TF_DeleteTensor(in), TF_DeleteTensor(out);
    TF_Graph* small = TF_NewGraph();
    char name[32];
    sprintf(name, "op_%d", cycle);
    TF_OperationName(finish(TF_NewOperation(small, "NoOp", name)).oper);
    TF_Session* other = new_session(small);
    TF_DeleteGraph(small), TF_DeleteSession(other, st);
    TF_Status* failed = TF_NewStatus();
    TF_SetStatus(failed, TF_ABORTED, name), TF_SetPayload(failed, name, name);
    TF_DeleteStatus(failed), TF_DeleteBuffer(TF_NewBufferFromString(name, 32));
  }
  printf("%ld\n", resident() - before);
  return 0;
}
