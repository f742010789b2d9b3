// vda-5050-lib's master control. It sends a vehicle from where it stands to a point on another map, and prints how the
// library judged the order. Usage: node other_floor.js BROKER_URL MAP_ID X Y
const { MasterController, Topic } = require("vda-5050-lib");

const [brokerUrl, mapId, x, y] = process.argv.slice(2);
const vehicle = { manufacturer: "lab", serialNumber: "a1" };
const master = new MasterController({ interfaceName: "uagv", vdaVersion: "2.0.0", transport: { brokerUrl } }, {});

async function main() {
  await master.start();
  const here = await new Promise(resolve => master.subscribe(Topic.State, vehicle, s => resolve(s.agvPosition)));
  const node = (nodeId, sequenceId, nodePosition) => ({ nodeId, sequenceId, released: true, actions: [], nodePosition });
  const order = {
    orderId: "up",
    orderUpdateId: 0,
    nodes: [
      node("here", 0, { x: here.x, y: here.y, mapId: here.mapId }),
      node("there", 2, { x: Number(x), y: Number(y), mapId }),
    ],
    edges: [{ edgeId: "ride", sequenceId: 1, released: true, actions: [], startNodeId: "here", endNodeId: "there" }],
  };
  const outcome = await new Promise(resolve => master.assignOrder(vehicle, order, {
    onOrderProcessed: (error, cancelled, active, { state }) =>
      resolve({ error: error?.errorType ?? null, last: state.lastNodeId, maps: [here.mapId, state.agvPosition.mapId] }),
  }));
  console.log(JSON.stringify(outcome));
  await master.stop();
}

main();
