// Scores rows with onnxruntime-web: node score_in_node.js MODEL.onnx < columns.json
const fs = require("fs");
const ort = require("onnxruntime-web");

function asTensor({ type, values }) {
  const filled = type === "float64" ? values.map((value) => value ?? NaN) : values;
  return new ort.Tensor(type, filled, [values.length]);
}

async function main() {
  ort.env.wasm.numThreads = 1;
  const session = await ort.InferenceSession.create(fs.readFileSync(process.argv[2]));
  const columns = Object.entries(JSON.parse(fs.readFileSync(0, "utf8")));
  const feed = Object.fromEntries(columns.map(([name, column]) => [name, asTensor(column)]));
  const { label, probabilities } = await session.run(feed);
  console.log(JSON.stringify({ label: label.data, probabilities: Array.from(probabilities.data) }));
}

main();
