/* Runs a compiled model from standard input to standard output. linking.py defines INPUTS, LENGTHS and TENSORS. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#ifdef _WIN32
#include <fcntl.h>
#include <io.h>
#endif

#include "model.h"

enum { GUARD = 256, DIRT = 0xFF };

static void *dirty(size_t length) { return memset(malloc(length + GUARD), DIRT, length + GUARD); }

static void check_guard(const void *block, size_t length) {
  for (size_t i = length; i < length + GUARD; i++)
    if (((const unsigned char *)block)[i] != DIRT) abort();
}

int main(void) {
#ifdef _WIN32
  _setmode(0, _O_BINARY);
  _setmode(1, _O_BINARY);
#endif
  const size_t lengths[] = {LENGTHS};
  enum { COUNT = sizeof lengths / sizeof *lengths };
  void *tensors[COUNT];
  char *workspace = (char *)dirty(MODEL_WORKSPACE_BYTES + 1) + 1; /* misaligned on purpose */
  for (int i = 0; i < COUNT; i++) {
    tensors[i] = dirty(lengths[i]);
    if (i < INPUTS && fread(tensors[i], 1, lengths[i], stdin) != lengths[i]) return 2;
  }
#ifdef MODEL_STATE_BYTES /* the second call shows what the first left */
  void *state = dirty(MODEL_STATE_BYTES);
  model_reset(state);
  model_run(workspace, state TENSORS);
  int status = model_run(workspace, state TENSORS);
  check_guard(state, MODEL_STATE_BYTES);
#else
  int status = model_run(workspace TENSORS);
#endif
  check_guard(workspace, MODEL_WORKSPACE_BYTES);
  if (status) {
    fputs(model_message(workspace), stderr);
    return 3;
  }
  for (int i = INPUTS; i < COUNT; i++) {
    check_guard(tensors[i], lengths[i]);
    fwrite(tensors[i], 1, lengths[i], stdout);
  }
  return *model_message(workspace) ? 4 : 0;
}
