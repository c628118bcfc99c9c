// Track two hidden signals in eight noisy sensors, from Node.
//
//   node examples/node_client.mjs [http://127.0.0.1:8000]
//
// A server also offers the module at /static/lielearn.mjs.

import { Server } from "../service/lielearn_service/api/static/lielearn.mjs";

const CHANNELS = 8;

function* readings() {
  for (let start = 0; start < 20000; start += 500) {
    yield Float32Array.from({ length: 500 * CHANNELS }, (_, i) => {
      const [time, sensor] = [start + Math.floor(i / CHANNELS), i % CHANNELS];
      return Math.sin(0.05 * time + sensor) + 0.1 * (Math.random() - 0.5);
    });
  }
}

const server = new Server(process.argv[2] ?? "http://127.0.0.1:8000", {
  token: process.env.LIELEARN_TOKEN,
});
let explained = 0;
const stream = await server.connect(
  { task: "subspace", channels: CHANNELS, outputs: 2 },
  { onEvent: (event) => (explained = event.explained_variance ?? explained) },
);
let samples = 0;
for await (const block of stream.pipe(readings())) samples += block.length / stream.outputChannels;
console.log(`${samples} samples; two components explain ${(100 * explained).toFixed(1)}%`);
