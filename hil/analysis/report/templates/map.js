// Plays the animation of a run on the floor plans. animation.py and floor_plans.py describe the data.

const SOURCES = ["simulated", "measured", "extrapolated", "stale"];
const RECENT = 15; // seconds of a recent trail
const CLOSE_UP = 24; // metres across the view of a failure
const WRAP = 0.8; // A body that jumps by more than this share of the view has crossed a periodic edge.
const LABEL_HEIGHT = 14; // pixels
const LETTER_WIDTH = 7.2; // pixels; a little more than most letters need
const ZOOM = 1.6; // for each press
const PAN = 0.15; // of the view, for each press of an arrow
const LEVEL = 3; // pixels within which corners count as about equally high
const AT_FLOOR = 0.1; // metres within which a lift's car counts as being at a floor

const one = (selector, within = document) => within.querySelector(selector);
const all = (selector, within = document) => [...within.querySelectorAll(selector)];
const clamp = (value, low, high) => Math.min(Math.max(value, low), high);

const animation = JSON.parse(one("#animation").textContent);
const [agentOf, snapshotOf, xOf, yOf, headingOf, floorOf, sourceOf] = await unpack(animation.poses, 7);
const fixtures = await unpack(animation.fixtures, animation.fixtureCount);
const floorPlans = new Map(all("#map .floor-plan").map((floorPlan) => [Number(floorPlan.dataset.floor), floorPlan]));
const slider = one("#time");
const playButton = one("#play");
const trailChoice = one("#trails");
const doors = all("#map [data-door]");
const cars = all("#map [data-lift]");
const cursors = all(".plot .cursor");
const decisions = all("#decisions tbody tr");
const bodies = findBodies();
const bodiesByName = new Map(bodies.map((body) => [body.name, body]));
const fixedLabels = findFixedLabels();
let now = 0;
let view = animation.view;
let marked = new Set();
let markedNames = new Set();
let playRequest = null;

async function unpack(text, count) {
  const bytes = Uint8Array.from(atob(text), (character) => character.charCodeAt(0));
  const stream = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("deflate"));
  const values = new Int32Array(await new Response(stream).arrayBuffer());
  for (let index = 1; index < values.length; index++) values[index] += values[index - 1];
  const length = values.length / count;
  return Array.from({ length: count }, (_, column) => values.subarray(column * length, (column + 1) * length));
}

/** The last index from `first` up to `end` whose value is at most `wanted`, or first − 1. */
function lastAtMost(values, wanted, first = 0, end = values.length) {
  while (first < end) {
    const middle = (first + end) >> 1;
    if (values[middle] <= wanted) first = middle + 1;
    else end = middle;
  }
  return first - 1;
}

function findBodies() {
  const found = [];
  for (let first = 0, end; first < agentOf.length; first = end) {
    end = lastAtMost(agentOf, agentOf[first], first) + 1;
    const entry = animation.entries.findLast((each) => each.first <= agentOf[first]);
    found.push({ name: entry.names[agentOf[first] - entry.first], entry, first, end, element: null, pose: null });
  }
  // Crowds are drawn first, so that they lie beneath single agents.
  return found.sort((a, b) => b.entry.names.length - a.entry.names.length);
}

function make(tag, attributes, ...children) {
  const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.append(...children);
  return element;
}

function drawDisc({ real, isPerson }) {
  const outline = real
    ? make("rect", { class: "outline", x: -1.3, y: -1.3, width: 2.6, height: 2.6 })
    : make("circle", { class: "outline", r: 1.5 });
  const nose = make("path", { class: "nose", d: isPerson ? "M.3 0H1" : "M-.45 -.55L.9 0L-.45 .55Z" });
  return [outline, make("circle", { class: "solid", r: 1 }), nose];
}

function drawFootprint({ body, frame, arrow }) {
  const polygon = (look, corners) => make("polygon", { class: look, points: corners.join(" ") });
  return [polygon("outline", frame), polygon("solid", body), polygon("nose", arrow)];
}

function drawBody(body) {
  const { entry } = body;
  body.shape = make("g", {}, ...(entry.footprint ? drawFootprint(entry.footprint) : drawDisc(entry)));
  body.label = make("text", { class: "label" });
  const element = make("g", { "data-agent": body.name }, make("title", {}, body.name), body.shape, body.label);
  element.addEventListener("click", () => mark(marked.has(body) ? [] : [body.name]));
  return element;
}

/** Between two snapshots a body moves in a straight line, unless it is stale in either or crosses a periodic edge. */
function poseAt(body, snapshot, share) {
  const row = lastAtMost(snapshotOf, snapshot, body.first, body.end);
  if (row < body.first || snapshotOf[row] !== snapshot) return null;
  const next = continues(body, row + 1) ? row + 1 : row;
  const heading = headingOf[row] * body.entry.degreesPerUnit;
  const turn = ((headingOf[next] * body.entry.degreesPerUnit - heading + 540) % 360) - 180;
  return {
    x: (xOf[row] + share * (xOf[next] - xOf[row])) * animation.unit,
    y: (yOf[row] + share * (yOf[next] - yOf[row])) * animation.unit,
    heading: heading + share * turn,
    floor: floorOf[row],
    source: SOURCES[sourceOf[row]],
  };
}

/** Whether a body moved without a break from the previous row to this one. */
function continues(body, row) {
  if (row <= body.first || row >= body.end || snapshotOf[row] !== snapshotOf[row - 1] + 1) return false;
  const step = (values) => Math.abs(values[row] - values[row - 1]) * animation.unit;
  const wraps = step(xOf) > WRAP * animation.view[2] || step(yOf) > WRAP * animation.view[3];
  const isStale = [row - 1, row].some((each) => SOURCES[sourceOf[each]] === "stale");
  return !wraps && !isStale && floorOf[row] === floorOf[row - 1];
}

function showBody(body) {
  const { entry, pose } = body;
  if (!pose) return body.element?.remove();
  const element = (body.element ??= drawBody(body));
  const layer = floorPlans.get(pose.floor).bodies;
  if (element.parentNode !== layer) layer[entry.names.length > 1 ? "prepend" : "append"](element);
  const isNamed = entry.isNamed || marked.has(body) || pose.source === "stale";
  const note = pose.source === "stale" ? " (stale)" : entry.real ? ` (${animation.realWord})` : "";
  const size = Math.max(entry.radius, 2 * animation.pixel);
  element.setAttribute("class", `body ${pose.source} ${classesOf(body)}`);
  element.setAttribute("transform", `translate(${pose.x.toFixed(3)} ${-pose.y.toFixed(3)})`);
  body.shape.setAttribute("transform", `rotate(${-pose.heading}) scale(${size})`);
  body.label.textContent = isNamed ? body.name + note : "";
}

/** Where a body's name may go, best first: above it, beneath it, and beside it. Each place is the middle of the text. */
function placesFor({ entry, pose, label }) {
  const size = Math.max(entry.radius, 2 * animation.pixel);
  const [above, beneath] = [-1, 1].map((side) => {
    const [x, y] = entry.footprint ? tipOf(entry.footprint.frame, pose.heading, size, side) : [0, 1.5 * side * size];
    return [x, y + side * LABEL_HEIGHT * 0.7 * animation.pixel];
  });
  const aside = 1.5 * size + widthOf(label) / 2;
  return [above, beneath, [aside, 0], [-aside, 0]];
}

const widthOf = (text) => (LETTER_WIDTH * text.textContent.length + 4) * animation.pixel;

/** Each label takes its first place that is free. One that finds none is hidden, unless its body is marked. */
function layOutLabels() {
  const height = LABEL_HEIGHT * animation.pixel;
  const taken = new Map([...floorPlans.keys()].map((floor) => [floor, []]));
  const place = (text, floor, [left, top], places, isNeeded = false) => {
    const width = widthOf(text);
    const isFree = ([x, y]) =>
      taken.get(floor).every((box) => Math.abs(box.x - left - x) > (box.width + width) / 2 || Math.abs(box.y - top - y) > height);
    const spot = places.find(isFree) ?? (isNeeded ? places[0] : null);
    text.style.visibility = spot ? "" : "hidden";
    if (!spot) return;
    text.setAttribute("x", spot[0]);
    text.setAttribute("y", spot[1]);
    taken.get(floor).push({ x: left + spot[0], y: top + spot[1], width });
  };
  const placeBody = (body) =>
    place(body.label, body.pose.floor, [body.pose.x, -body.pose.y], placesFor(body), marked.has(body));
  const placeFixed = ({ text, floor, origin, x, y }) =>
    place(text, floor, origin, [-0.8, 0.8, -1.9, 1.9, -3, 3].map((lines) => [x, y + lines * height]));
  const named = bodies.filter((body) => body.pose && body.label.textContent).sort((a, b) => b.pose.y - a.pose.y);
  named.filter((body) => marked.has(body)).forEach(placeBody);
  for (const { pose, entry } of named.filter((body) => marked.has(body))) {
    taken.get(pose.floor).push({ x: pose.x, y: -pose.y, width: 3 * entry.radius });
  }
  fixedLabels.filter(({ isOfAFailure }) => isOfAFailure).forEach(placeFixed);
  named.filter((body) => !marked.has(body)).forEach(placeBody);
  fixedLabels.filter(({ isOfAFailure }) => !isOfAFailure).forEach(placeFixed);
}

function findFixedLabels() {
  return [...floorPlans].flatMap(([floor, floorPlan]) =>
    all(".subject text, .place text", floorPlan).map((text) => {
      const { e, f } = text.parentNode.transform.baseVal.consolidate()?.matrix ?? { e: 0, f: 0 };
      const [x, y] = ["x", "y"].map((name) => Number(text.getAttribute(name)));
      return { text, floor, origin: [e, f], x, y, isOfAFailure: text.parentNode.classList.contains("failed") };
    }),
  );
}

/** The table has the decisions of the marked agents, and is scrolled to the last one that has been made. */
function showDecisions() {
  const hasRows = decisions.some((row) => markedNames.has(row.dataset.who));
  let current = null;
  for (const row of decisions) {
    row.hidden = hasRows && !markedNames.has(row.dataset.who);
    const isLater = Number(row.dataset.t) > now + 1e-6;
    row.className = isLater ? "later" : "";
    if (!isLater && !row.hidden) current = row;
  }
  if (!decisions.length) return;
  current?.classList.add("current");
  const box = one("#decisions .scroll");
  box.scrollTop = current ? current.offsetTop + 2 * current.offsetHeight - box.clientHeight : 0;
}

/** The top of a turned polygon, or its bottom if `side` is 1. It glides from corner to corner as the polygon turns. */
function tipOf(corners, heading, size, side) {
  const matrix = new DOMMatrix().rotate(-heading).scale(size);
  const points = corners.map(([x, y]) => matrix.transformPoint({ x, y }));
  const reach = Math.max(...points.map(({ y }) => side * y));
  let sum = 0;
  let weights = 0;
  for (const { x, y } of points) {
    const weight = Math.exp((side * y - reach) / (LEVEL * animation.pixel));
    sum += weight * x;
    weights += weight;
  }
  return [sum / weights, side * reach];
}

function showTile(tile) {
  const picture = tile.pictures[lastAtMost(tile.times, now + 1e-6)];
  if (picture === tile.shown || !floorPlans.has(tile.floor)) return;
  tile.shown = picture;
  if (!picture) return tile.element.remove();
  tile.element ??= make("image", { preserveAspectRatio: "none" });
  for (const [name, value] of Object.entries(picture)) tile.element.setAttribute(name, value);
  one(".tiles", floorPlans.get(tile.floor)).append(tile.element);
}

function classesOf(body) {
  const { colour, real, isPerson } = body.entry;
  return `colour-${colour} ${real ? "real" : ""} ${isPerson ? "person" : ""} ${marked.has(body) ? "marked" : ""}`;
}

/** One path for all the bodies that look alike on a floor. A marked body always has its trail. */
function showTrails() {
  const isWhole = trailChoice.value === "whole";
  const [since, until] = isWhole ? [0, Infinity] : [now - RECENT, now].map((t) => lastAtMost(animation.times, t));
  const paths = new Map([...floorPlans.keys()].map((floor) => [floor, new Map()]));
  for (const body of bodies.filter((each) => trailChoice.value !== "none" || marked.has(each))) {
    const look = classesOf(body);
    const first = lastAtMost(snapshotOf, since - 1, body.first, body.end) + 1;
    for (let row = first; row < body.end && snapshotOf[row] <= until; row++) {
      const step = `${row > first && continues(body, row) ? "L" : "M"}${xOf[row]} ${-yOf[row]}`;
      const looks = paths.get(floorOf[row]);
      looks.set(look, (looks.get(look) ?? "") + step);
    }
  }
  for (const [floor, looks] of paths) {
    const drawn = [...looks].map(([look, d]) => make("path", { class: `trail ${look}`, d }));
    one(".trails", floorPlans.get(floor)).replaceChildren(...drawn);
  }
}

function show(t) {
  now = clamp(t, animation.start, animation.end);
  const snapshot = Math.max(lastAtMost(animation.times, now + 1e-6), 0);
  const next = Math.min(snapshot + 1, animation.times.length - 1);
  const [before, after] = [animation.times[snapshot], animation.times[next]];
  const share = next > snapshot ? clamp((now - before) / (after - before), 0, 1) : 0;
  const valueOf = (index) => fixtures[index][snapshot] + share * (fixtures[index][next] - fixtures[index][snapshot]);
  for (const body of bodies) body.pose = poseAt(body, snapshot, share);
  bodies.forEach(showBody);
  layOutLabels();
  animation.tiles.forEach(showTile);
  for (const door of doors) {
    const open = valueOf(door.dataset.door);
    const leaf = (100 - open) / 2;
    one(".leaves", door).setAttribute("d", open < 100 ? `M0 0h${leaf}M100 0h${-leaf}` : "");
    one("title", door).textContent = `${door.dataset.name}: ${Math.round(open)}% open`;
  }
  for (const car of cars) {
    const height = valueOf(car.dataset.lift) * animation.unit;
    const floor = Number(car.closest(".floor-plan").dataset.floor);
    const isHere = Math.abs(height - animation.floorHeights[floor]) < AT_FLOOR;
    // A rider is drawn on the floor beneath it, and so is its car.
    const isAbove = lastAtMost(animation.ceilings, height) + 1 === floor;
    car.classList.toggle("here", isHere);
    car.classList.toggle("passing", isAbove && !isHere);
  }
  for (const cursor of cursors) {
    const { from, to } = cursor.parentNode.dataset;
    const position = (now - from) / (to - from);
    cursor.style.visibility = position >= 0 && position <= 1 ? "visible" : "hidden";
    for (const end of ["x1", "x2"]) cursor.setAttribute(end, `${100 * position}%`);
  }
  if (trailChoice.value !== "whole") showTrails();
  showDecisions();
  slider.value = now;
  slider.ariaValueText = `${now.toFixed(2)} s`;
  one("#clock").textContent = `${now.toFixed(2)} s`;
  one("#readout").textContent = [...marked].slice(0, 4).map(describe).join(" · ");
}

function describe({ name, pose }) {
  return pose ? `${name}: x ${pose.x.toFixed(2)} m, y ${pose.y.toFixed(2)} m, ${pose.source}` : `${name}: not in the world`;
}

/** Mark the agents, or the entries, of these names. A door or a back end has no body, but may have decisions. */
function mark(names) {
  marked = new Set(bodies.filter((body) => names.includes(body.name) || names.includes(body.entry.id)));
  markedNames = new Set([...names, ...[...marked].map((body) => body.name)]);
  showTrails();
  show(now);
}

/** The first marked body that is in the world. */
const markedPose = () => [...markedNames].map((name) => bodiesByName.get(name)?.pose).find(Boolean);

function setView([left, top, width]) {
  const [fullLeft, fullTop, fullWidth, fullHeight] = animation.view;
  const height = (width * fullHeight) / fullWidth;
  left = clamp(left, fullLeft, fullLeft + fullWidth - width);
  view = [left, clamp(top, fullTop, fullTop + fullHeight - height), width, height];
  for (const floorPlan of floorPlans.values()) floorPlan.setAttribute("viewBox", view.join(" "));
  one("#map").classList.toggle("zoomed", width < fullWidth);
  rescale();
}

/** Text and small marks keep their size on the screen. */
function rescale() {
  for (const floorPlan of all(".floor-plan")) {
    const pixel = 1 / floorPlan.getScreenCTM().a;
    floorPlan.style.setProperty("--pixel", `${pixel}px`);
    if (floorPlan.bodies) animation.pixel = pixel;
  }
  const wanted = 80 * animation.pixel;
  const power = 10 ** Math.floor(Math.log10(wanted));
  const metres = power * [5, 2, 1].find((factor) => factor * power <= wanted);
  one("#scale").style.width = `${metres / animation.pixel}px`;
  one("#scale").textContent = `${Number(metres.toPrecision(1))} m`;
  show(now);
}

/** Without a point to zoom at, a marked body comes to the middle. */
function zoom(factor, x, y) {
  if (x === undefined) {
    const pose = markedPose();
    if (pose) view = [pose.x - view[2] / 2, -pose.y - view[3] / 2, view[2], view[3]];
    [x, y] = [view[0] + view[2] / 2, view[1] + view[3] / 2];
  }
  factor = clamp(view[2] * factor, Math.min(1, animation.view[2]), animation.view[2]) / view[2];
  setView([x + (view[0] - x) * factor, y + (view[1] - y) * factor, view[2] * factor]);
}

function pause() {
  cancelAnimationFrame(playRequest);
  playRequest = null;
  playButton.textContent = "Play";
}

function play() {
  if (now >= animation.end) show(animation.start);
  let before = null;
  const step = (clock) => {
    show(now + ((clock - (before ?? clock)) / 1000) * one("#speed").value);
    before = clock;
    if (now < animation.end) playRequest = requestAnimationFrame(step);
    else pause();
  };
  playRequest = requestAnimationFrame(step);
  playButton.textContent = "Pause";
}

/** Go to a time, and bring into view the agents or entries of these names. */
function seek(t, names) {
  pause();
  now = t;
  mark(names);
  const pose = markedPose();
  if (pose) {
    const width = Math.min(view[2], CLOSE_UP);
    setView([pose.x - width / 2, -pose.y - (width * view[3]) / view[2] / 2, width]);
  }
  return pose ? floorPlans.get(pose.floor) : one("#map .floor-plan");
}

function goTo(t, names = []) {
  const floorPlan = seek(t, names);
  one("#map").scrollIntoView();
  floorPlan.scrollIntoView({ block: "nearest" });
  slider.focus({ preventScroll: true });
}

/** The time of the next pose in a direction. */
function nextSample(direction) {
  const index = lastAtMost(animation.times, now + direction * 1e-6);
  return animation.times[direction > 0 ? index + 1 : index] ?? now;
}

const SLIDER_KEYS = {
  ArrowRight: () => nextSample(1),
  ArrowUp: () => nextSample(1),
  ArrowLeft: () => nextSample(-1),
  ArrowDown: () => nextSample(-1),
  PageUp: () => now + 1,
  PageDown: () => now - 1,
};
const pan = (east, south) => setView([view[0] + east * PAN * view[2], view[1] + south * PAN * view[3], view[2]]);
const MAP_KEYS = {
  ArrowRight: () => pan(1, 0),
  ArrowLeft: () => pan(-1, 0),
  ArrowDown: () => pan(0, 1),
  ArrowUp: () => pan(0, -1),
  "+": () => zoom(1 / ZOOM),
  "=": () => zoom(1 / ZOOM),
  "-": () => zoom(ZOOM),
};

function onKeys(element, actions, then = () => {}) {
  element.addEventListener("keydown", (event) => {
    if (!Object.hasOwn(actions, event.key) || event.ctrlKey || event.metaKey || event.altKey) return;
    event.preventDefault();
    then(actions[event.key]());
  });
}

for (const floorPlan of floorPlans.values()) {
  floorPlan.bodies = one(".bodies", floorPlan);
  onKeys(floorPlan, MAP_KEYS);
  floorPlan.addEventListener("pointermove", ({ buttons, movementX, movementY }) => {
    if (buttons === 1) setView([view[0] - movementX * animation.pixel, view[1] - movementY * animation.pixel, view[2]]);
  });
  floorPlan.addEventListener("wheel", (event) => {
    if (!event.ctrlKey) return;
    event.preventDefault();
    const { x, y } = new DOMPoint(event.clientX, event.clientY).matrixTransform(floorPlan.getScreenCTM().inverse());
    zoom(Math.exp(clamp(event.deltaY, -30, 30) / 100), x, y);
  });
}
for (const button of all("[data-seek]")) {
  button.addEventListener("click", () => goTo(Number(button.dataset.seek), JSON.parse(button.dataset.agents)));
}
for (const { parentNode: plot } of cursors) {
  plot.addEventListener("click", (event) => {
    const [from, to] = [plot.dataset.from, plot.dataset.to].map(Number);
    const { left, width } = plot.getBoundingClientRect();
    goTo(from + ((to - from) * (event.clientX - left)) / width);
  });
}
slider.addEventListener("input", () => show(slider.valueAsNumber));
onKeys(slider, SLIDER_KEYS, show);
one("#names").append(...bodies.map(({ name }) => new Option(name)));
one("#choice").addEventListener("change", ({ target }) => seek(now, [target.value.trim()]));
playButton.addEventListener("click", () => (playRequest === null ? play() : pause()));
trailChoice.addEventListener("change", showTrails);
one("#zoom-in").addEventListener("click", () => zoom(1 / ZOOM));
one("#zoom-out").addEventListener("click", () => zoom(ZOOM));
addEventListener("resize", rescale);

rescale();
seek(animation.opensAt.t, animation.opensAt.agents);
playButton.disabled = slider.disabled = false;
