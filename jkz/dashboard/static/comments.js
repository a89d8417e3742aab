// Comments on the lines of a diff. They wait in the browser, for all its tabs, until a rejection takes them along.
import { shelf } from "./storage.js";

const stored = shelf(localStorage, "comment");
const main = document.getElementById("main");

export const comments = {
  of: (issue) =>
    stored.names()
      .filter((name) => name.startsWith(`${issue} `))
      .sort(new Intl.Collator("en", { numeric: true }).compare)
      .map((name) => ({ name, ...stored.get(name) })),
  remove: stored.remove,
};

const copyOf = (template) => document.getElementById(template).content.firstElementChild.cloneNode(true);
const nameOf = (location) => `${main.dataset.issue} ${main.dataset.commit} ${location}`;

// A removed line has a number only in the old file.
function locationOf(row) {
  const [oldNumber, newNumber] = [...row.cells].map((cell) => cell.textContent);
  const path = row.closest(".file").dataset.path;
  return newNumber ? `${path}:${newNumber}` : `${path}:${oldNumber} (removed)`;
}

// The box below a line, which is made when it is first needed.
function boxBelow(row) {
  if (row.nextElementSibling?.matches(".comment-box")) return row.nextElementSibling.querySelector("textarea");
  const location = locationOf(row);
  const name = nameOf(location);
  const box = copyOf("comment-box");
  const field = box.querySelector("textarea");
  box.dataset.name = name;
  field.setAttribute("aria-label", `Comment on ${location}`);
  field.addEventListener("input", () => {
    if (field.value.trim()) stored.set(name, { commit: main.dataset.commit, location, text: field.value });
    else stored.remove(name);
    showList();
  });
  box.querySelector("button").addEventListener("click", () => remove(name));
  row.after(box);
  return field;
}

function remove(name) {
  stored.remove(name);
  for (const box of main.querySelectorAll(".comment-box")) {
    if (box.dataset.name === name) box.remove();
  }
  showList();
}

function addButton(row) {
  const cell = row.cells[row.matches(".minus") ? 0 : 1];
  const button = document.createElement("button");
  button.type = "button";
  button.textContent = cell.textContent;
  button.title = `Comment on line ${cell.textContent}`;
  if (row.matches(".same")) button.tabIndex = -1;
  button.addEventListener("click", () => boxBelow(row).focus());
  cell.replaceChildren(button);
}

function showList() {
  const list = document.getElementById("my-comments");
  if (!list) return;
  const waiting = comments.of(main.dataset.issue);
  list.hidden = !waiting.length;
  list.querySelector("b").textContent = waiting.length === 1 ? "1 comment" : `${waiting.length} comments`;
  list.querySelector("ul")?.replaceChildren(...waiting.map(listItem));
  const reason = document.querySelector("#reject textarea");
  if (reason) reason.required = !waiting.length;
}

function listItem(comment) {
  const item = copyOf("comment-item");
  const isOld = comment.commit !== main.dataset.commit;
  item.querySelector("code").textContent = isOld ? `${comment.location}, of an earlier commit` : comment.location;
  item.querySelector(".text").textContent = comment.text;
  item.querySelector("button").addEventListener("click", () => remove(comment.name));
  return item;
}

export function showComments() {
  if (!main.dataset.commit) return;
  for (const row of main.querySelectorAll(".file tr:is(.plus, .minus, .same)")) {
    if (!row.querySelector("button")) addButton(row);
    const comment = stored.get(nameOf(locationOf(row)));
    if (comment && boxBelow(row).value !== comment.text) boxBelow(row).value = comment.text;
  }
  showList();
}

addEventListener("storage", showComments);
