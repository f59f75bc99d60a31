// Loaded into each Node server under measurement. It collects garbage on request, and ends with the benchmark.
process.on('disconnect', () => process.exit());
process.on('message', () => {
  globalThis.gc();
  process.send({
    heap: process.memoryUsage().heapUsed,
    handles: process.getActiveResourcesInfo(),
    peerPorts: process._getActiveHandles().flatMap(({ remotePort }) => remotePort ?? []),
  });
});
