// Gets the keys to viser's hotkeys. It runs in a hidden iframe of the panel.
const page = parent.document;
const end = new AbortController();
const early = { capture: true, signal: end.signal };
addEventListener("pagehide", () => end.abort());

// Walking. viser's hotkeys know only that a key went down, and a keyboard repeats only the last key pressed. So this
// tracks the held keys, and sends their hotkeys repeatedly.
const hotkeys = {
  KeyW: "w", ArrowUp: "w", KeyS: "s", ArrowDown: "s",
  KeyA: "a", ArrowLeft: "a", KeyD: "d", ArrowRight: "d",
  KeyQ: "q", KeyE: "e",
};
const held = new Set();
const isSteering = () => page.querySelector("[data-steering]") !== null;

const dispatch = (init) => page.body.dispatchEvent(new parent.KeyboardEvent("keydown", { ...init, bubbles: true }));
// Without a `code`, the key does not also move viser's camera.
const repeat = () => held.forEach((code) => dispatch({ key: hotkeys[code] }));

function release(codes) {
  if (codes.filter((code) => held.delete(code)).length) {
    dispatch({ key: "x" });
    repeat();
  }
}

// The focus. viser ignores every key while an input has the focus, and a box or a list keeps it after it was used.
const isBox = (element) => element.matches("input[type=checkbox]");
const isClosedList = (element) => element.matches("input[aria-haspopup]:not([data-expanded])");
const takesText = (element) => element.matches("input, textarea") && !isBox(element) && !isClosedList(element);

function take(event) {
  event.stopPropagation();
  event.preventDefault();
}

function press(event) {
  const { target, key, code } = event;
  if (!event.isTrusted || event.ctrlKey || event.metaKey || event.altKey) return;
  if (takesText(target)) {
    if (!target.matches("[aria-haspopup]") && (key === "Escape" || key === "Enter")) target.blur();
  } else if (code in hotkeys && isSteering()) {
    take(event);
    held.add(code);
    if (!event.repeat) repeat();
  } else if (key === "/") {
    take(event);
    // viser does not tie the label of a text box to its input.
    const label = [...page.querySelectorAll("label")].find((each) => each.textContent === "Find");
    const box = label.closest(".mantine-Flex-root").querySelector("input");
    box.focus();
    box.select();
  } else if (target.matches("input") && /^\S$/u.test(key)) {
    take(event);
    dispatch({ key, code });
  }
}

// The arrows that move the slider must not also turn the camera, which listens on the document.
function keepToTheSlider(event) {
  if (event.key.startsWith("Arrow") && event.target.matches("[role=slider]")) event.stopPropagation();
}

parent.addEventListener("keydown", press, early);
parent.addEventListener("keyup", (event) => release([event.code]), early);
parent.addEventListener("blur", () => release([...held]), { signal: end.signal });
page.body.addEventListener("keydown", keepToTheSlider, { signal: end.signal });
setInterval(repeat, 100);
