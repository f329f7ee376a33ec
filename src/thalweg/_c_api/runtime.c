/* The part of the library that must work without Python: statuses, buffers, and starting the interpreter.
   building.py puts the types and the THALWEG_* paths before this, and the exported functions after it. */

struct payload { char *key, *value; struct payload* next; };
struct TF_Status { TF_Code code; char* message; struct payload* payloads; };

static void clear_status(TF_Status* s) {
  if (!s || s->code == TF_OK) return;
  for (struct payload *p = s->payloads, *next; p; p = next) {
    next = p->next;
    free(p->key), free(p->value), free(p);
  }
  free(s->message);
  memset(s, 0, sizeof *s);
}

static void set_status(TF_Status* s, TF_Code code, const char* message) {
  char* copy = code != TF_OK && message ? strdup(message) : NULL; /* it may be the status's own */
  clear_status(s);
  s->code = code, s->message = copy;
}

static void set_payload(TF_Status* s, const char* key, const char* value) {
  if (s->code == TF_OK) return;
  struct payload** p = &s->payloads;
  while (*p && strcmp((*p)->key, key)) p = &(*p)->next;
  if (!*p) *p = calloc(1, sizeof **p), (*p)->key = strdup(key);
  free((*p)->value);
  (*p)->value = strdup(value);
}

static void free_data(void* data, size_t length) { free(data); }

static TF_Buffer* new_buffer(const void* data, size_t length) {
  TF_Buffer* buffer = malloc(sizeof *buffer);
  *buffer = (TF_Buffer){memcpy(malloc(length + 1), data, length), length, free_data};
  return buffer;
}

static char start_error[2048];

static void fail_to_start(const char* cause) {
  snprintf(start_error, sizeof start_error, "Thalweg could not start from %s: %s", THALWEG_PYTHON, cause);
  fprintf(stderr, "%s\n", start_error);
}

/* Starts the Python that built the library, whatever PATH and PYTHON* say, and leaves signals and the locale alone. */
static const char* start_interpreter(void) {
  PyPreConfig before;
  PyPreConfig_InitIsolatedConfig(&before);
  before.utf8_mode = 1;
  PyStatus status = Py_PreInitialize(&before);
  if (PyStatus_Exception(status)) return status.err_msg;
  PyConfig config;
  PyConfig_InitIsolatedConfig(&config);
  config.buffered_stdio = 0; /* the interpreter is never finalised, so nothing would flush them */
  status = PyConfig_SetBytesString(&config, &config.executable, THALWEG_PYTHON);
  if (!PyStatus_Exception(status)) status = Py_InitializeFromConfig(&config);
  PyConfig_Clear(&config);
  if (PyStatus_Exception(status)) return status.err_msg ? status.err_msg : "Python exited";
  PyRun_SimpleString(THALWEG_EXTEND_PATH);
  PyEval_SaveThread();
  return NULL;
}

static void start(void) {
  /* Extension modules look for Python's symbols in the global scope, where RTLD_LOCAL doesn't put them. */
  Dl_info python;
  if (dladdr((void*)Py_IsInitialized, &python)) dlopen(python.dli_fname, RTLD_NOW | RTLD_GLOBAL | RTLD_NOLOAD);
  const char* cause = Py_IsInitialized() ? NULL : start_interpreter();
  if (!cause && cffi_start_python() != 0) cause = "cffi can't be imported there";
  if (cause) fail_to_start(cause);
}

/* Begins each call into Python. Returns whether it can go ahead. */
static int enter(TF_Status* status) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, start);
  clear_status(status);
  if (status && *start_error) set_status(status, TF_FAILED_PRECONDITION, start_error);
  return !*start_error;
}
