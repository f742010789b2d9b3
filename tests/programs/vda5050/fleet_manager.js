// vda-5050-lib's master control. It takes a vehicle at 0,0 through an order, an update, a pause, a refusal and a
// cancellation, and prints how the library judged each. Usage: node fleet_manager.js BROKER_URL
const { MasterController, Topic } = require("vda-5050-lib");

const vehicle = { manufacturer: "lab", serialNumber: "a1" };
const master = new MasterController(
  { interfaceName: "uagv", vdaVersion: "2.0.0", transport: { brokerUrl: process.argv[2] } },
  {},
);
const report = (step, outcome) => console.log(JSON.stringify({ step, ...outcome }));

function order(orderId, orderUpdateId, first, stops) {
  const nodes = stops.map(([nodeId, x, y, released = true, actions = []], index) => (
    { nodeId, sequenceId: first + 2 * index, released, actions, nodePosition: { x, y, mapId: "local" } }
  ));
  const edges = nodes.slice(1).map(({ nodeId, sequenceId, released }, index) => ({
    edgeId: `to ${nodeId}`, sequenceId: sequenceId - 1, released, actions: [],
    startNodeId: nodes[index].nodeId, endNodeId: nodeId,
  }));
  return new Promise(resolve => master.assignOrder(vehicle, { orderId, orderUpdateId, nodes, edges }, {
    onOrderProcessed: (error, cancelled, active, { state }) =>
      resolve({ error: error?.errorType ?? null, cancelled, active, last: state.lastNodeId }),
  }));
}

function act(actionType) {
  const instantActions = [{ actionType, actionId: master.createUuid(), blockingType: "HARD" }];
  return new Promise((resolve, reject) => master.initiateInstantActions(vehicle, { instantActions }, {
    onActionStateChanged: ({ actionStatus }) => actionStatus === "FINISHED" && resolve(),
    onActionError: reject,
  }));
}

const stateWhere = holds => new Promise(resolve => master.subscribe(Topic.State, vehicle, s => holds(s) && resolve(s)));

async function main() {
  await master.start();
  await stateWhere(state => state.agvPosition);
  const pick = { actionType: "pick", actionId: "pick", blockingType: "HARD" };
  report("order", await order("o1", 0, 0, [["A", 0, 0], ["B", 1, 0], ["C", 1, 1, false]]));
  report("update", await order("o1", 1, 2, [["B", 1, 0], ["C", 1, 1, true, [pick]]]));
  report("refusal", await order("o2", 0, 0, [["far", 9, 9]]));
  const endless = order("o3", 0, 0, [["C", 1, 1], ["D", 1000, 1]]);
  await stateWhere(state => state.orderId === "o3" && state.driving);
  await Promise.all([stateWhere(state => state.paused && !state.driving), act("startPause")]);
  await Promise.all([stateWhere(state => !state.paused && state.driving), act("stopPause")]);
  await act("cancelOrder");
  report("cancel", await endless);
  await master.stop();
}

main();
