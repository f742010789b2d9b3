// vda-5050-lib's virtual vehicle, at 0,0 on the map "local". Usage: node vehicle.js BROKER_URL
const { AgvController, VirtualAgvAdapter } = require("vda-5050-lib");

new AgvController(
  { manufacturer: "lab", serialNumber: "a1" },
  { interfaceName: "uagv", vdaVersion: "2.0.0", transport: { brokerUrl: process.argv[2] } },
  { agvAdapterType: VirtualAgvAdapter, publishVisualizationInterval: 50 },
  { vehicleSpeed: 5, tickRate: 50 },
).start();
