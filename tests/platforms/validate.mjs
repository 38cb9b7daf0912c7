// Reads a JSON list of WGSL compute shaders, and prints a list with each one's error, or null.
// The argument is the address of the `webgpu` package's module.

import { json } from "node:stream/consumers";

const { create } = await import(process.argv[2]);
// Dawn crashes if this object is collected while its device is in use.
globalThis.gpu = create(["backend=null"]);
const adapter = await gpu.requestAdapter();
// It has the default limits, which every WebGPU device meets. A shader must enable a feature.
const device = await adapter.requestDevice({ requiredFeatures: [...adapter.features] });

const errors = [];
for (const code of await json(process.stdin)) {
  device.pushErrorScope("validation");
  const module = device.createShaderModule({ code });
  device.createComputePipeline({ layout: "auto", compute: { module, entryPoint: "main" } });
  errors.push((await device.popErrorScope())?.message ?? null);
}
process.stdout.write(JSON.stringify(errors), () => process.exit());
