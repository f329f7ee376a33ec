"""TF_TString: the 24 bytes that hold each element of a string tensor. Clients inline it, so it is in a header."""

from thalweg._c_api.declaring import Header

# The low two bits of the first byte give the form, and the rest of the first field gives the size.
TSTRING = Header(
    "tensorflow/core/platform/ctstring.h",
    types="""typedef enum TF_TString_Type {
  TF_TSTR_SMALL = 0, TF_TSTR_LARGE = 1, TF_TSTR_OFFSET = 2, TF_TSTR_VIEW = 3, TF_TSTR_TYPE_MASK = 3
} TF_TString_Type;
typedef struct TF_TString { size_t words[3]; } TF_TString;""",
    inline="""static inline void TF_TString_Init(TF_TString* s) { memset(s, 0, sizeof *s); }
static inline TF_TString_Type TF_TString_GetType(const TF_TString* s) { return (TF_TString_Type)(s->words[0] & 3); }
static inline size_t TF_TString_GetSize(const TF_TString* s) {
  size_t first = s->words[0];
  return ((first & 1) ? first : (first & 2) ? (uint32_t)first : (uint8_t)first) >> 2;
}
static inline size_t TF_TString_GetCapacity(const TF_TString* s) {
  return TF_TString_GetType(s) == TF_TSTR_SMALL ? 22 : TF_TString_GetType(s) == TF_TSTR_LARGE ? s->words[1] : 0;
}
static inline const char* TF_TString_GetDataPointer(const TF_TString* s) {
  switch (TF_TString_GetType(s)) {
    case TF_TSTR_SMALL: return (const char*)s + 1;
    case TF_TSTR_LARGE: return (const char*)s->words[2];
    case TF_TSTR_OFFSET: return (const char*)s + (s->words[0] >> 32);
    default: return (const char*)s->words[1];
  }
}
static inline void TF_TString_Dealloc(TF_TString* s) {
  if (TF_TString_GetType(s) == TF_TSTR_LARGE) free((void*)s->words[2]);
  TF_TString_Init(s);
}
static inline void TF_TString_AssignView(TF_TString* s, const char* data, size_t size) {
  TF_TString_Dealloc(s);
  s->words[0] = size << 2 | TF_TSTR_VIEW;
  s->words[1] = (size_t)data;
}
static inline void TF_TString_Copy(TF_TString* s, const char* data, size_t size) {
  TF_TString made = {{size << 2, 0, 0}};
  char* text = (char*)&made + 1;
  if (size > 22) {
    made.words[0] |= TF_TSTR_LARGE;
    made.words[1] = size | 15;
    made.words[2] = (size_t)(text = (char*)malloc(made.words[1] + 1));
  }
  if (size) memcpy(text, data, size);
  text[size] = 0;
  TF_TString_Dealloc(s);
  memcpy(s, &made, sizeof made);
}""",
)

STRING = Header("tensorflow/c/tf_tstring.h", [TSTRING])
for _name in ("Init", "Dealloc"):
    STRING.export(f"void TF_String{_name}(TF_TString* s)", f"TF_TString_{_name}")
for _name in ("Copy", "AssignView"):
    STRING.export(f"void TF_String{_name}(TF_TString* s, const char* data, size_t size)", f"TF_TString_{_name}")
_GETTERS = {"DataPointer": "const char*", "Type": "TF_TString_Type", "Size": "size_t", "Capacity": "size_t"}
for _name, _result in _GETTERS.items():
    STRING.export(f"{_result} TF_StringGet{_name}(const TF_TString* s)", f"TF_TString_Get{_name}")
