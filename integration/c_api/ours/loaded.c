/* Loads the library named by its argument with RTLD_LOCAL, and prints the status of one call that needs Python. */
#include <dlfcn.h>
#include <stdio.h>

#include "tensorflow/c/c_api.h"

#define CALL(name) ((__typeof__(&name))dlsym(library, #name))

int main(int count, char** arguments) {
  void* library = dlopen(arguments[1], RTLD_NOW | RTLD_LOCAL);
  if (!library) return puts(dlerror()), 1;
  TF_Status* status = CALL(TF_NewStatus)();
  if (!status) return 1;
  CALL(TF_NewBuffer)()->length = 0; /* clients do this before they have a status to check */
  CALL(TF_FinishOperation)(CALL(TF_NewOperation)(CALL(TF_NewGraph)(), "NoOp", "nothing"), status);
  printf("%d %s\n", CALL(TF_GetCode)(status), CALL(TF_Message)(status));
  return dlclose(library);
}
