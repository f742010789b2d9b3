// viser's hotkeys know only that a key went down, and a keyboard repeats only the last key pressed. So this script
// tracks the held keys, and sends their hotkeys repeatedly. It runs in an iframe that exists only while steering.
const hotkeys = {
  KeyW: "w", ArrowUp: "w", KeyS: "s", ArrowDown: "s",
  KeyA: "a", ArrowLeft: "a", KeyD: "d", ArrowRight: "d",
  KeyQ: "q", KeyE: "e",
};
const held = new Set();

// Without a `code`, the key does not also move viser's camera.
const send = (key) => parent.document.body.dispatchEvent(new parent.KeyboardEvent("keydown", { key, bubbles: true }));
const repeat = () => held.forEach((code) => send(hotkeys[code]));

function release(codes) {
  if (codes.filter((code) => held.delete(code)).length) {
    send("x");
    repeat();
  }
}

function press(event) {
  if (event.code in hotkeys && !(event.ctrlKey || event.metaKey || event.altKey || event.target.matches("input"))) {
    event.stopPropagation();
    event.preventDefault();
    held.add(event.code);
    if (!event.repeat) repeat();
  }
}

const end = new AbortController();
parent.addEventListener("keydown", press, { capture: true, signal: end.signal });
parent.addEventListener("keyup", (event) => release([event.code]), { capture: true, signal: end.signal });
parent.addEventListener("blur", () => release([...held]), { signal: end.signal });
addEventListener("pagehide", () => end.abort());
setInterval(repeat, 100);
parent.document.activeElement.blur(); // Otherwise the camera's dropdown would get the key presses.
