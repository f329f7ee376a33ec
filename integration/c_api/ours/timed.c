/* Prints the microseconds that a run of a one-op graph takes, in the best of several rounds. */
#include <time.h>

#include "../check.h"

static double now(void) {
  struct timespec t;
  clock_gettime(CLOCK_MONOTONIC, &t);
  return t.tv_sec * 1e6 + t.tv_nsec / 1e3;
}

int main(void) {
  st = TF_NewStatus();
  TF_Graph* g = TF_NewGraph();
  TF_Output x = placeholder(g, "x", TF_FLOAT), y = UNARY(g, "Neg", "y", x);
  TF_Session* session = new_session(g);
  TF_Tensor *in = floats(4, (float[4]){0}), *out;
  double best = 1e9;
  for (int round = 0; round < 15; round++) {
    double start = now();
    for (int i = 0; i < 5000; i++) {
      OK(TF_SessionRun(session, NULL, &x, &in, 1, &y, &out, 1, NULL, 0, NULL, st));
      TF_DeleteTensor(out);
    }
    double each = (now() - start) / 5000;
    if (each < best) best = each;
  }
  printf("%f\n", best);
  return 0;
}
