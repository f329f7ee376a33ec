/* Gradients, loops and functions. */
#include "check.h"

static TF_Tensor* pair(void) { return floats(2, (float[]){1, 3}); }

static void gradients(void) {
  TF_Graph* g = TF_NewGraph();
  TF_Output x = placeholder(g, "x", TF_FLOAT), unused = placeholder(g, "unused", TF_FLOAT), dy;
  TF_Output y = BINARY(g, "Mul", "y", UNARY(g, "Sin", "sin", x), x), seed = constant(g, "seed", pair());
  OK(TF_AddGradients(g, &y, 1, &x, 1, NULL, st, &dy));
  print_run("gradient", g, x, pair(), dy);
  OK(TF_AddGradientsWithPrefix(g, "mine", &y, 1, &x, 1, &seed, st, &dy));
  print_run("seeded", g, x, pair(), dy);
  SHOW(strncmp(TF_OperationName(dy.oper), "mine/", 5));
  CODE("same prefix", TF_AddGradientsWithPrefix(g, "mine", &y, 1, &x, 1, NULL, st, &dy));
  TF_Output index = constant(g, "index", scalar(TF_INT32, &(int){1})), axis = constant(g, "axis", scalar(TF_INT32, &(int){0}));
  TF_OperationDescription* d = describe(g, "GatherV2", "gather", x, index);
  TF_AddInput(d, axis);
  TF_Output gathered = finish(d);
  OK(TF_AddGradients(g, &gathered, 1, &x, 1, NULL, st, &dy));
  print_run("gathered", g, x, pair(), dy);
  CODE("unconnected", TF_AddGradients(g, &y, 1, &unused, 1, NULL, st, &dy));
}

static void loops(void) {
  TF_Graph* g = TF_NewGraph();
  TF_Output x = placeholder(g, "x", TF_FLOAT), results[2], dy;
  TF_Output initial[] = {UNARY(g, "Size", "size", x), x};
  TF_WhileParams p = TF_NewWhile(g, initial, 2, st);
  TF_Output limit = constant(p.cond_graph, "limit", scalar(TF_INT32, &(int){5}));
  p.cond_output = BINARY(p.cond_graph, "Less", "less", p.cond_inputs[0], limit);
  TF_Output one = constant(p.body_graph, "one", scalar(TF_INT32, &(int){1}));
  p.body_outputs[0] = BINARY(p.body_graph, "Add", "next", p.body_inputs[0], one);
  p.body_outputs[1] = UNARY(p.body_graph, "Sin", "sin", p.body_inputs[1]);
  p.name = "loop";
  OK(TF_FinishWhile(&p, st, results));
  print_run("turns", g, x, pair(), results[0]), print_run("loop", g, x, pair(), results[1]);
  TF_Buffer* def = TF_NewBuffer();
  TF_Graph* copy = TF_NewGraph();
  OK(TF_GraphToGraphDef(g, def, st));
  OK(TF_GraphImportGraphDef(copy, def, TF_NewImportGraphDefOptions(), st));
  TF_Output last = OUT(TF_GraphOperationByName(copy, TF_OperationName(results[1].oper)), results[1].index);
  print_run("imported loop", copy, OUT(TF_GraphOperationByName(copy, "x"), 0), pair(), last);
  TF_WhileParams unset = TF_NewWhile(g, initial, 2, st), aborted = TF_NewWhile(g, initial, 2, st);
  CODE("unfinished loop", TF_FinishWhile(&unset, st, &dy));
  TF_AbortWhile(&aborted);
  CODE("no inputs", TF_NewWhile(g, NULL, 0, st));
}

static void functions(void) {
  TF_Graph *body = TF_NewGraph(), *g = TF_NewGraph();
  TF_Output a = placeholder(body, "a", TF_FLOAT), square = UNARY(body, "Square", "square", a);
  TF_Output outputs[] = {BINARY(body, "Add", "add", square, a), a};
  const TF_Operation* only[] = {outputs[0].oper};
  const char *names[] = {"sum", "same"}, *twice[] = {"sum", "sum"};
  CODE("op left out", TF_GraphToFunction(body, "f", 0, 1, only, 1, &a, 2, outputs, NULL, NULL, NULL, st));
  CODE("same names", TF_GraphToFunction(body, "f", 0, -1, NULL, 1, &a, 2, outputs, twice, NULL, NULL, st));
  CODE("no output", TF_GraphToFunction(body, "f", 0, -1, NULL, 1, &a, 1, &OUT(a.oper, 2), NULL, NULL, NULL, st));
  TF_Function *f, *other;
  OK(f = TF_GraphToFunction(body, "f", 0, -1, NULL, 1, &a, 2, outputs, names, NULL, "adds", st));
  OK(other = TF_GraphToFunction(body, "f", 0, -1, NULL, 1, &a, 1, &square, NULL, NULL, NULL, st));
  TF_DeleteGraph(body);
  OK(TF_FunctionSetAttrValueProto(f, "_mark", "\x18\x09", 2, st));
  TF_Buffer *def = TF_NewBuffer(), *attr = TF_NewBuffer();
  OK(TF_FunctionToFunctionDef(f, def, st));
  TF_DeleteFunction(f);
  CODE("damaged", TF_FunctionImportFunctionDef("\xff", 1, st));
  OK(f = TF_FunctionImportFunctionDef(def->data, def->length, st));
  CODE("no attribute", TF_FunctionGetAttrValueProto(f, "nope", attr, st));
  OK(TF_FunctionGetAttrValueProto(f, "_mark", attr, st)); SHOW(attr->length);
  OK(TF_GraphCopyFunction(g, f, NULL, st));
  OK(TF_GraphCopyFunction(g, f, NULL, st));
  CODE("name taken", TF_GraphCopyFunction(g, other, NULL, st));
  SHOW(TF_GraphNumFunctions(g)), SHOW(TF_GraphGetFunctions(g, &other, 1, st)), puts(TF_FunctionName(other));
  TF_Output x = placeholder(g, "x", TF_FLOAT), call = UNARY(g, "f", "call", x);
  print_run("call", g, x, pair(), call), print_run("second result", g, x, pair(), OUT(call.oper, 1));
  CODE("wrong dtype", TF_FinishOperation(describe(g, "f", "bad", placeholder(g, "n", TF_INT32), OUT(NULL, 0)), st));
  TF_OperationDescription* d = TF_NewOperation(g, "PartitionedCall", "by_name");
  TF_AddInputList(d, &call, 1), TF_SetAttrFuncName(d, "f", "f", 1);
  TF_SetAttrTypeList(d, "Tout", (TF_DataType[]){TF_FLOAT, TF_FLOAT}, 2);
  print_run("by name", g, x, pair(), finish(d));

  only[0] = call.oper;
  OK(other = TF_GraphToFunction(g, "outer", 1, 1, only, 1, &x, 1, &call, NULL, NULL, NULL, st));
  OK(TF_GraphCopyFunction(g, other, NULL, st));
  print_run("nested", g, x, pair(), UNARY(g, TF_FunctionName(other), "nested", x));
}

int main(void) {
  st = TF_NewStatus();
  gradients(), loops(), functions();
  return 0;
}
