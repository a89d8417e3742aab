// Makes a part of the page equal to a fresh copy, and leaves the reader where they were.
import { Idiomorph } from "./idiomorph-0.8.0.esm.js";

const TYPED_INTO = "textarea, select, input:not([type=hidden])";
const LANDMARKS = "main > *, h2, li[id], .record > * > *, .prose > *, .code tr";
const CONTROLS = "main :is(li[id], a, button, summary):not(aside *, li[id] *)";

// `data-fixed` marks what never changes under its id, or what a script fills.
function mayPatch(old, fresh) {
  if (!(old instanceof Element)) return true;
  if (old.matches("[data-fixed]")) return false;
  if (old.matches(TYPED_INTO) && old.name === fresh.name) return false;
  return !old.isEqualNode(fresh);
}

export function patch(old, fresh) {
  const focused = document.activeElement;
  const { anchorNode, anchorOffset, focusNode, focusOffset, isCollapsed } = getSelection();
  const outputs = [...old.querySelectorAll(".output")].map((output) => [output, isAtEnd(output) ? null : output.scrollTop]);
  Idiomorph.morph(old, fresh, {
    restoreFocus: false, // It would scroll.
    callbacks: {
      beforeNodeMorphed: mayPatch,
      beforeAttributeUpdated: (name) => name !== "open" && name !== "style",
    },
  });
  // An element that was moved has lost its focus, its selection and its own scroll.
  if (focused.isConnected && focused !== document.activeElement) focused.focus({ preventScroll: true });
  if (!isCollapsed && !focused.matches(TYPED_INTO) && holds(anchorNode, anchorOffset) && holds(focusNode, focusOffset)) {
    getSelection().setBaseAndExtent(anchorNode, anchorOffset, focusNode, focusOffset);
  }
  for (const [output, top] of outputs) output.scrollTop = top ?? output.scrollHeight;
}

const isAtEnd = (output) => output.scrollTop + output.clientHeight >= output.scrollHeight - 2;
const holds = (node, offset) => node.isConnected && offset <= (node.length ?? node.childNodes.length);
const topOf = (element) => element.getBoundingClientRect().top;

// Run `change`, and scroll so that what is on the screen stays there.
export function keepingPlace(main, pointed, change) {
  const control = pointed?.closest(CONTROLS);
  const tops = new Map();
  for (const element of main.querySelectorAll(LANDMARKS)) {
    const top = topOf(element);
    if (top > 0 && top < innerHeight && !element.closest("aside, #my-comments")) tops.set(element, top);
  }
  const controlTop = control && topOf(control);
  main.style.minHeight = `${scrollY + innerHeight - main.offsetTop}px`; // A shorter page would pull the scroll up.
  change();
  const shifts = [...tops]
    .filter(([element]) => element.isConnected && element !== control)
    .map(([element, top]) => topOf(element) - top);
  const controlShift = control?.isConnected ? topOf(control) - controlTop : null;
  // An issue that has moved by itself must not drag the page along.
  const movesWithOthers = scrollY > 0 && shifts.some((shift) => Math.abs(shift - controlShift) < 1);
  if (controlShift !== null && (movesWithOthers || !control.matches("li"))) scrollBy(0, controlShift);
  else if (scrollY > 0 && !shifts.includes(0)) scrollBy(0, commonest(shifts));
}

function commonest(shifts) {
  const groups = [...Map.groupBy(shifts, Math.round).values()];
  return groups.sort((one, other) => other.length - one.length)[0]?.[0] ?? 0;
}
