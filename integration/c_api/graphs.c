/* Building graphs, asking about them, and GraphDefs. */
#include "check.h"

static void metadata(TF_Operation* op, const char* name) {
  TF_AttrMetadata m;
  OK(m = TF_OperationGetAttrMetadata(op, name, st));
  int sized = m.type == TF_ATTR_STRING || m.type == TF_ATTR_SHAPE;
  printf("%s: list %d of %d, type %d, size %d\n", name, m.is_list, (int)m.list_size, m.type, sized ? (int)m.total_size : 0);
}

static void attributes(TF_Graph* g) {
  int64_t ints[] = {3, -1, 5}, got[8], *starts[2];
  const int64_t* shapes[] = {ints, NULL};
  const void* strings[] = {"ab", "cde"};
  size_t lengths[] = {2, 3};
  int ranks[] = {3, -1};
  float reals[] = {1.5f, 2.5f};
  unsigned char flags[] = {1, 0};
  TF_DataType types[] = {TF_HALF, TF_STRING};
  TF_Tensor* t = floats(2, reals);
  TF_OperationDescription* d = TF_NewOperation(g, "NoOp", "attrs");
  TF_SetAttrString(d, "_s", "a\0b", 3), TF_SetAttrStringList(d, "_ss", strings, lengths, 2);
  TF_SetAttrInt(d, "_i", -7), TF_SetAttrIntList(d, "_is", ints, 3);
  TF_SetAttrFloat(d, "_f", 0.25f), TF_SetAttrFloatList(d, "_fs", reals, 2);
  TF_SetAttrBool(d, "_b", 1), TF_SetAttrBoolList(d, "_bs", flags, 2);
  TF_SetAttrType(d, "_t", TF_INT64), TF_SetAttrTypeList(d, "_ts", types, 2);
  TF_SetAttrShape(d, "_h", ints, 3), TF_SetAttrShape(d, "_u", NULL, -1), TF_SetAttrShapeList(d, "_hs", shapes, ranks, 2);
  TF_SetAttrFuncName(d, "_fn", "name", 4), TF_SetAttrPlaceholder(d, "_p", "T");
  OK(TF_SetAttrTensor(d, "_v", t, st));
  OK(TF_SetAttrTensorList(d, "_vs", &t, 1, st));
  OK(TF_SetAttrValueProto(d, "_proto", "\x18\x09", 2, st));
  OK(TF_SetAttrTensorShapeProto(d, "_hp", "\x12\x02\x08\x04", 4, st));
  CODE("damaged attribute", TF_SetAttrValueProto(d, "_bad", "\xff", 1, st));
  TF_Operation* op = finish(d).oper;
  const char* names[] = {"_s", "_ss", "_i", "_is", "_f", "_fs", "_b", "_bs", "_t", "_ts", "_h", "_u", "_hs", "_fn", "_p",
                         "_v", "_vs", "_proto", "_hp"};
  for (int i = 0; i < 19; i++) metadata(op, names[i]);
  SHOW(TF_OperationGetNumAttrs(op));
  char text[8];
  void* pointers[2];
  OK(TF_OperationGetAttrString(op, "_s", text, 8, st)); SHOW(text[2]);
  OK(TF_OperationGetAttrStringList(op, "_ss", pointers, lengths, 2, text, 5, st)); printf("%.3s\n", (char*)pointers[1]);
  CODE("little storage", TF_OperationGetAttrStringList(op, "_ss", pointers, lengths, 2, text, 4, st));
  OK(TF_OperationGetAttrInt(op, "_proto", got, st)); SHOW(got[0]);
  OK(TF_OperationGetAttrIntList(op, "_is", got, 2, st)); SHOW(got[1]);
  OK(TF_OperationGetAttrFloat(op, "_f", reals, st)); SHOW(reals[0] * 4);
  OK(TF_OperationGetAttrBoolList(op, "_bs", flags, 2, st)); SHOW(flags[0]);
  OK(TF_OperationGetAttrTypeList(op, "_ts", types, 2, st)); SHOW(types[0]);
  OK(TF_OperationGetAttrShape(op, "_h", got, 3, st)); SHOW(got[2]);
  OK(TF_OperationGetAttrShapeList(op, "_hs", starts, ranks, 2, got, 8, st)); SHOW(starts[0][1]), SHOW(ranks[1]);
  OK(TF_OperationGetAttrTensorList(op, "_vs", &t, 1, st)); print_tensor("attribute", t);
  CODE("wrong kind", TF_OperationGetAttrInt(op, "_f", got, st));
  CODE("no attribute", TF_OperationGetAttrInt(op, "nope", got, st));
  CODE("no list", TF_OperationGetAttrIntList(op, "nope", got, 1, st));
  CODE("no string", TF_OperationGetAttrString(op, "nope", text, 1, st));
  CODE("no shape", TF_OperationGetAttrShape(op, "nope", got, 1, st));
  CODE("no tensor", TF_OperationGetAttrTensor(op, "nope", &t, st));
}

static void importing(TF_Graph* source) {
  TF_Buffer* def = TF_NewBuffer();
  OK(TF_GraphToGraphDef(source, def, st));
  CODE("full buffer", TF_GraphToGraphDef(source, def, st));
  TF_Graph* g = TF_NewGraph();
  TF_ImportGraphDefOptions* options = TF_NewImportGraphDefOptions();
  OK(TF_GraphImportGraphDef(g, def, options, st));
  CODE("same names", TF_GraphImportGraphDef(g, def, options, st));
  CODE("damaged", TF_GraphImportGraphDef(g, TF_NewBufferFromString("\xff", 1), options, st));
  TF_Output other = constant(g, "other", floats(2, (float[]){10, 20})), *outputs;
  TF_ImportGraphDefOptionsSetPrefix(options, "again");
  TF_ImportGraphDefOptionsAddInputMapping(options, "x", 0, other);
  TF_ImportGraphDefOptionsAddInputMapping(options, "absent", 1, other);
  TF_ImportGraphDefOptionsAddReturnOutput(options, "split", 1);
  TF_ImportGraphDefOptionsAddReturnOperation(options, "sum");
  TF_ImportGraphDefResults* results;
  OK(results = TF_GraphImportGraphDefWithResults(g, def, options, st));
  int count, *indices;
  const char** names;
  TF_Operation** operations;
  TF_ImportGraphDefResultsReturnOperations(results, &count, &operations), puts(TF_OperationName(operations[0]));
  TF_ImportGraphDefResultsMissingUnusedInputMappings(results, &count, &names, &indices);
  printf("%d missing: %s:%d\n", count, names[0], indices[0]);
  TF_ImportGraphDefResultsReturnOutputs(results, &count, &outputs);
  print_run("imported", g, other, NULL, outputs[0]);
  TF_ImportGraphDefOptionsSetUniquifyPrefix(options, 1);
  OK(TF_GraphImportGraphDefWithReturnOutputs(g, def, options, &other, 1, st));
  puts(TF_OperationName(other.oper));
  TF_ImportGraphDefOptionsAddReturnOutput(options, "absent", 0);
  CODE("absent result", TF_GraphImportGraphDef(g, def, options, st));
  SHOW(TF_GraphOperationByName(g, "again_2/sum") == NULL);
  TF_DeleteImportGraphDefResults(results), TF_DeleteImportGraphDefOptions(options), TF_DeleteGraph(g);
}

int main(void) {
  st = TF_NewStatus();
  TF_Graph* g = TF_NewGraph();
  TF_Output x = placeholder(g, "x", TF_FLOAT), c = constant(g, "c", floats(2, (float[]){1, 2}));
  TF_Output axis = constant(g, "axis", scalar(TF_INT32, &(int){0}));
  int64_t dims[] = {2, 3};
  SHOW(TF_GraphGetTensorNumDims(g, x, st));
  OK(TF_GraphSetTensorShape(g, x, dims, 1, st));
  CODE("other shape", TF_GraphSetTensorShape(g, x, dims, 2, st));
  TF_OperationDescription* d = TF_NewOperation(g, "AddN", "sum");
  TF_AddInputList(d, (TF_Output[]){x, c, x}, 3), TF_AddControlInput(d, axis.oper), TF_SetDevice(d, "/device:CPU:0");
  TF_ColocateWith(d, c.oper);
  TF_Output sum = finish(d);
  metadata(sum.oper, "_class"), metadata(sum.oper, "N");
  d = describe(g, "Split", "split", axis, sum), TF_SetAttrInt(d, "num_split", 2);
  TF_Output split = finish(d);
  OK(TF_GraphGetTensorShape(g, split, dims, 1, st)); SHOW(dims[0]);
  CODE("other rank", TF_GraphGetTensorShape(g, split, dims, 2, st));
  size_t position = 0;
  for (TF_Operation* op; (op = TF_GraphNextOperation(g, &position));)
    printf("%s %s '%s' in %d out %d type %d control %d %d users %d\n", TF_OperationName(op), TF_OperationOpType(op),
           TF_OperationDevice(op), TF_OperationNumInputs(op), TF_OperationNumOutputs(op), TF_OperationOutputType(OUT(op, 0)),
           TF_OperationNumControlInputs(op), TF_OperationNumControlOutputs(op), TF_OperationOutputNumConsumers(OUT(op, 0)));
  TF_Input users[2];
  SHOW(TF_OperationOutputConsumers(x, users, 2)), SHOW(users[0].index + users[1].index), SHOW(users[0].oper == sum.oper);
  SHOW(TF_OperationInput((TF_Input){sum.oper, 1}).oper == c.oper);
  SHOW(TF_OperationInputListLength(sum.oper, "inputs", st)), SHOW(TF_OperationOutputListLength(split.oper, "output", st));
  CODE("no argument", TF_OperationInputListLength(sum.oper, "nope", st));
  TF_Tensor* value;
  SHOW(TF_TryEvaluateConstant(g, sum, &value, st)), SHOW(TF_TryEvaluateConstant(g, UNARY(g, "Neg", "neg", c), &value, st));
  print_tensor("folded", value);

  CODE("no op", TF_FinishOperation(TF_NewOperation(g, "NoSuchOp", "bad"), st));
  CODE("same name", TF_FinishOperation(TF_NewOperation(g, "NoOp", "x"), st));
  CODE("no dtype", TF_FinishOperation(TF_NewOperation(g, "Placeholder", "bad"), st));
  CODE("few inputs", TF_FinishOperation(describe(g, "Add", "bad", x, OUT(NULL, 0)), st));
  CODE("mixed dtypes", TF_FinishOperation(describe(g, "Add", "bad", x, axis), st));
  CODE("bad shapes", TF_FinishOperation(describe(g, "MatMul", "bad", x, x), st));
  CODE("no output", TF_FinishOperation(describe(g, "Add", "bad", x, OUT(c.oper, 3)), st));
  SHOW(TF_GraphOperationByName(g, "bad") == NULL);
  attributes(TF_NewGraph());
  importing(g);
  TF_DeleteGraph(g);
  return 0;
}
