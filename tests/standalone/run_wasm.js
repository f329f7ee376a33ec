// Runs a compiled model from standard input to standard output.
// Arguments: the module, the workspace's and the state's bytes, the number of inputs, and each tensor's bytes.
const fs = require("fs");

const [workspaceBytes, stateBytes, inputs, ...lengths] = process.argv.slice(3).map(Number);
const model = new WebAssembly.Instance(new WebAssembly.Module(fs.readFileSync(process.argv[2]))).exports;
let end = model.__heap_base.value;
const [workspace, state, ...tensors] = [workspaceBytes, stateBytes, ...lengths].map((length) => {
  const start = Math.ceil(end / 16) * 16;
  end = start + length;
  return start;
});
model.memory.grow(Math.ceil(end / 65536));
const memory = Buffer.from(model.memory.buffer).fill(0xff, workspace);
const given = fs.readFileSync(0);
for (let i = 0, at = 0; i < inputs; at += lengths[i++]) given.copy(memory, tensors[i], at, at + lengths[i]);
const run = () => model.model_run(workspace, ...(stateBytes ? [state] : []), ...tensors);
if (stateBytes) {
  model.model_reset(state);
  run(); // the second call shows what the first left
}
if (run()) {
  process.stderr.write(memory.subarray(workspace, memory.indexOf(0, workspace)));
  process.exitCode = 3;
} else {
  process.stdout.write(Buffer.concat(tensors.map((at, i) => memory.subarray(at, at + lengths[i])).slice(inputs)));
}
