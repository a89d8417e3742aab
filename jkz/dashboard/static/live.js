// Keeps a page current. The server renders everything; this only asks whether it has changed, and swaps it in.
"use strict";

const UNITS = [["day", 86400], ["hour", 3600], ["minute", 60]];
const relative = new Intl.RelativeTimeFormat("en", { style: "narrow" });
const byId = (id, page = document) => page.getElementById(id);

function showTimes() {
  for (const time of document.querySelectorAll("time")) {
    const seconds = (Date.now() - Date.parse(time.dateTime)) / 1000;
    const [unit, size] = UNITS.find(([, size]) => seconds >= size) ?? [];
    const text = unit ? relative.format(-Math.floor(seconds / size), unit) : "just now";
    if (time.textContent !== text) time.textContent = text;
  }
}

function isInUse(main) {
  const typed = [...main.querySelectorAll("textarea")].some((field) => field.value);
  return typed || main.querySelector("form:focus-within") || !getSelection().isCollapsed;
}

function swap(page) {
  const main = byId("main"), fresh = byId("main", page);
  const focused = document.activeElement.getAttribute("href");
  if (fresh.dataset.round !== main.dataset.round && main.querySelector(".actions.waits")) {
    // A decision is about the round that the person has read, so its buttons must not slide onto another.
    byId("moved").hidden = false;
    main.dataset.version = fresh.dataset.version;
  } else if (!isInUse(main)) {
    const opened = [...main.querySelectorAll("details[open]")].map((each) => each.textContent);
    for (const each of fresh.querySelectorAll("details")) each.open = opened.includes(each.textContent);
    main.replaceWith(fresh);
  }
  byId("nav").replaceWith(byId("nav", page));
  document.title = page.title;
  if (focused && document.activeElement === document.body) {
    document.querySelector(`a[href="${CSS.escape(focused)}"]`)?.focus({ preventScroll: true });
  }
}

async function poll() {
  let live = true;
  try {
    const headers = { "Jkz-Seen": byId("main").dataset.version };
    const response = await fetch(location.href, { headers, signal: AbortSignal.timeout(15000) });
    if (response.redirected) return location.assign(response.url);
    live = response.ok;
    if (response.status === 200) swap(new DOMParser().parseFromString(await response.text(), "text/html"));
  } catch {
    live = false;
  }
  const status = byId("live"), text = live ? "Live" : "Offline";
  if (status.textContent !== text) status.className = (status.textContent = text).toLowerCase();
  showTimes();
  setTimeout(poll, document.hidden || byId("main").matches(".charts") ? 10000 : 1500);
}

showTimes();
if (byId("main").dataset.version) poll();
