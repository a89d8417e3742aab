// Keeps a page current. The server renders everything; this asks whether it has changed, and updates it in place.
import { showComments } from "./comments.js";
import { hasTypedText, showDrafts } from "./drafts.js";
import { keepingPlace, patch } from "./patch.js";
import { announceReplacedTexts, hasMovedOn, rememberTexts } from "./reading.js";

const POLL_MS = 1000;
const SLOW_POLL_MS = 10000;
const TIMEOUT_MS = 15000;
const SHORT_PAUSE = 5; // polls
const LONG_PAUSE = 30;
const UNITS = [["day", 86400], ["hour", 3600], ["minute", 60]];

const relative = new Intl.RelativeTimeFormat("en", { style: "narrow" });
const byId = (id, page = document) => page.getElementById(id);
const main = byId("main");

let version = document.body.dataset.version;
let pending = null; // the latest `main`, until it is shown
let pausedPolls = 0;
let pointed = null;
let isPressed = false;
let wake = () => {};

addEventListener("pointerover", (event) => (pointed = event.target));
addEventListener("pointerout", () => (pointed = null));
for (const type of ["pointerdown", "pointermove", "pointerup", "pointercancel"]) {
  addEventListener(type, (event) => (isPressed = event.buttons > 0));
}
addEventListener("focus", () => wake());
document.addEventListener("visibilitychange", () => wake());

function showTimes(page) {
  for (const time of page.querySelectorAll("time")) {
    const seconds = (Date.now() - Date.parse(time.dateTime)) / 1000;
    const [unit, size] = UNITS.find(([, size]) => seconds >= size) ?? [];
    const text = unit ? relative.format(-Math.floor(seconds / size), unit) : "just now";
    if (time.textContent !== text) time.textContent = text;
  }
}

// A page is updated whole or not at all, so its rows, counts and links always agree.
function pauseLimit() {
  const selection = getSelection();
  const outputs = [...main.querySelectorAll(".output")];
  const selectsOutput = !selection.isCollapsed && outputs.some((output) => selection.containsNode(output, true));
  if (isPressed || selectsOutput) return LONG_PAUSE;
  return pointed?.closest(".cards, .rows, .chips") ? SHORT_PAUSE : 0;
}

// The header always names the present sign-in, and the forms go with that one's key.
function updateFrame(page) {
  document.title = page.title;
  patch(byId("header"), byId("header", page));
  const key = byId("header").querySelector("[name=key]").value;
  for (const field of main.querySelectorAll("[name=key]")) field.value = key;
}

function updateMain() {
  showTimes(pending);
  if (hasMovedOn(pending)) byId("moved").hidden = false;
  if (!byId("moved").hidden) return;
  if (pending.innerHTML !== main.innerHTML && pausedPolls++ < pauseLimit()) return;
  keepingPlace(main, pointed, () => {
    patch(main, pending);
    showComments();
    showDrafts();
  });
  pending = null;
  pausedPolls = 0;
}

async function refresh() {
  const response = await fetch(location.href, { headers: { "Jkz-Seen": version }, signal: AbortSignal.timeout(TIMEOUT_MS) });
  byId("signed-out").hidden = !response.redirected;
  if (response.redirected) {
    if (!hasTypedText()) location.assign(response.url);
    return "Paused";
  }
  const isReplaced = response.status === 409; // a diff whose commit is no longer the issue's
  if (!response.ok && !isReplaced) return "Offline";
  if (response.status !== 204) {
    const page = new DOMParser().parseFromString(await response.text(), "text/html");
    version = page.body.dataset.version ?? version;
    updateFrame(page);
    if (isReplaced) byId("moved").hidden = false;
    else if (!("still" in main.dataset)) pending = byId("main", page);
  }
  if (pending) updateMain();
  return pending || !byId("moved").hidden ? "Paused" : "Live";
}

function showState(state) {
  const status = byId("live");
  if (status.textContent === state) return;
  status.textContent = state;
  status.className = state.toLowerCase();
  byId("not-sent").hidden = true;
}

async function poll() {
  for (;;) {
    showState(await refresh().catch(() => "Offline"));
    showTimes(document);
    rememberTexts();
    await new Promise((resolve) => {
      wake = resolve;
      setTimeout(resolve, document.hidden || main.matches(".charts, .digest") ? SLOW_POLL_MS : POLL_MS);
    });
  }
}

showTimes(document);
showComments();
showDrafts();
for (const output of main.querySelectorAll(".output")) output.scrollTop = output.scrollHeight;
if (version) {
  announceReplacedTexts();
  rememberTexts();
  poll();
}
