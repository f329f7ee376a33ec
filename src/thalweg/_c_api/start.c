/* Starts Python, which is the one job that can't be done in Python. building.py defines the THALWEG_* strings. */

static char start_error[2048]; /* building.py's start-up script writes here too */

static void start(void) {
  /* Extension modules look for Python's symbols in the global scope, where RTLD_LOCAL doesn't put them. */
  dlopen(THALWEG_LIBPYTHON, RTLD_NOW | RTLD_GLOBAL | RTLD_NOLOAD);
  PyStatus status = PyStatus_Ok();
  if (!Py_IsInitialized()) { /* cffi's own start would follow PATH and PYTHON*, and end the process if it failed */
    PyPreConfig before;
    PyConfig config;
    PyPreConfig_InitIsolatedConfig(&before), PyConfig_InitIsolatedConfig(&config);
    before.utf8_mode = 1;
    config.buffered_stdio = 0; /* the interpreter is never finalised, so nothing would flush them */
    status = Py_PreInitialize(&before);
    if (!PyStatus_Exception(status)) status = PyConfig_SetBytesString(&config, &config.executable, THALWEG_PYTHON);
    if (!PyStatus_Exception(status)) status = Py_InitializeFromConfig(&config);
    if (!PyStatus_Exception(status)) PyRun_SimpleString(THALWEG_EXTEND_PATH), PyEval_SaveThread();
    PyConfig_Clear(&config);
  }
  if (PyStatus_Exception(status) || cffi_start_python() != 0)
    snprintf(start_error, sizeof start_error, "%s%s", THALWEG_FAILED, status.err_msg ?: "cffi can't be imported there");
  if (*start_error) fprintf(stderr, "%s\n", start_error);
}

static bool python_is_running(void) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, start);
  return !*start_error && Py_IsInitialized(); /* a Python program's exit handlers in C run after it has ended */
}
