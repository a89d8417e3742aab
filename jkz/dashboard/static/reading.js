// What the person has read. `data-texts` has a digest of each text that a decision rests on, by its name.
import { shelf } from "./storage.js";

const ANNOUNCED = ["plan", "commit"];
const byId = (id) => document.getElementById(id);
const main = byId("main");
const lastRead = shelf(localStorage, "read");

const textsOf = (element) => JSON.parse(element.dataset.texts ?? "{}");
const replaced = (read, present) => Object.keys(read).filter((name) => read[name] !== present[name]);

// Text that was shown is never replaced unasked, and while a decision is offered, nothing that it rests on changes.
export function hasMovedOn(fresh) {
  if (main.dataset.decides && main.dataset.decides !== fresh.dataset.decides) return true;
  return replaced(textsOf(main), textsOf(fresh)).length > 0;
}

// The history's entry remembers for Back and Forward, and the browser's storage for any later visit.
export function rememberTexts() {
  if (!main.dataset.texts || main.matches(".withheld") || document.hidden) return;
  const texts = textsOf(main);
  if (JSON.stringify(history.state) === JSON.stringify(texts)) return;
  history.replaceState(texts, "");
  if (main.matches(".issue")) lastRead.set(main.dataset.issue, { ...lastRead.get(main.dataset.issue), ...texts });
}

export function announceReplacedTexts() {
  const texts = textsOf(main);
  const isBack = performance.getEntriesByType("navigation")[0]?.type === "back_forward";
  if (isBack && replaced(history.state ?? {}, texts).length) {
    main.classList.add("withheld");
    byId("still-shown").hidden = true;
    byId("moved").hidden = false;
  } else if (main.matches(".issue")) {
    const names = replaced(lastRead.get(main.dataset.issue) ?? {}, texts);
    for (const name of ANNOUNCED) byId(`replaced-${name}`).hidden = !(names.includes(name) && texts[name]);
  }
}
