// What is typed into a form is kept in the tab until the server says that it has taken it.
// A draft is named by its form's `data-draft`, and has the fields that the person changed.
import { comments } from "./comments.js";
import { shelf } from "./storage.js";

const FIELDS = "form[data-draft] :is(textarea, input[type=text], select:enabled)";
const DOUBLE_CLICK_MS = 2000;
const drafts = shelf(sessionStorage, "draft");
const tickets = shelf(sessionStorage, "ticket");

const served = (field) => field.defaultValue ?? field.querySelector("[selected]")?.value;
const isChanged = (field) => field.value !== served(field) || "refilled" in field.dataset;
const wasField = (field) => field.form.elements[`was_${field.name}`];

export const hasTypedText = () => [...document.querySelectorAll(FIELDS)].some(isChanged);

function keep(field) {
  const name = field.form.dataset.draft;
  const draft = drafts.get(name) ?? {};
  if (isChanged(field)) {
    draft[field.name] = { value: field.value, was: wasField(field)?.value, isText: !field.matches("select") };
  } else {
    delete draft[field.name];
  }
  drafts.set(name, draft);
}

function restore(field) {
  const kept = drafts.get(field.form.dataset.draft)?.[field.name];
  if (!kept || isChanged(field)) return;
  field.value = kept.value;
  if (kept.was) wasField(field).value = kept.was;
  field.closest("details")?.setAttribute("open", "");
}

// It counts as the server does. `maxlength` would cut a pasted text without a word.
function checkLength(field) {
  const length = [...field.value.trim()].length;
  const limit = Number(field.dataset.limit);
  field.setCustomValidity(length > limit ? `This has ${length} characters, and the limit is ${limit}.` : "");
}

// The drafts and comments of this page's issue that have no form to go back to are shown by themselves.
function showUnsent(box) {
  const placed = [...document.querySelectorAll("form[data-draft]")].map((form) => form.dataset.draft);
  const names = drafts.names().filter((name) => name.startsWith(`${box.dataset.owner} `) && !placed.includes(name));
  const unsentComments = document.getElementById("reject") ? [] : comments.of(box.dataset.owner);
  const fields = names.flatMap((name) => Object.values(drafts.get(name)));
  const text = [
    ...fields.filter((field) => field.isText).map((field) => field.value),
    ...unsentComments.map((comment) => `${comment.location}: ${comment.text}`),
  ].join("\n\n");
  const textarea = box.querySelector("textarea");
  if (textarea.value !== text) textarea.value = text;
  box.hidden = !text.trim();
  box.querySelector("button").onclick = () => {
    names.forEach(drafts.remove);
    for (const comment of unsentComments) comments.remove(comment.name);
    box.hidden = true;
  };
}

export function showDrafts() {
  for (const field of document.querySelectorAll(FIELDS)) {
    restore(field);
    checkLength(field);
  }
  document.querySelectorAll("#unsent").forEach(showUnsent);
}

addEventListener("input", ({ target }) => {
  if (!target.matches(FIELDS)) return;
  checkLength(target);
  keep(target);
});

let sentAt = -Infinity;
addEventListener("pageshow", () => (sentAt = -Infinity));
addEventListener("submit", (event) => {
  const form = event.target;
  if (form.method !== "post") return;
  if (event.timeStamp - sentAt < DOUBLE_CLICK_MS) return event.preventDefault();
  if (document.querySelector("#live.offline")) {
    document.getElementById("not-sent").hidden = false;
    return event.preventDefault();
  }
  sentAt = event.timeStamp;
  if (event.submitter?.dataset.busy) event.submitter.textContent = event.submitter.dataset.busy;
});

// A form goes with a ticket, which comes back in the next page's address only if the form was taken.
addEventListener("formdata", ({ target: form, formData }) => {
  if (!form.dataset.draft) return;
  const sent = form.id === "reject" ? comments.of(form.dataset.issue) : [];
  for (const comment of sent) formData.set(`comment ${comment.commit} ${comment.location}`, comment.text);
  const ticket = Math.random().toString(36).slice(2);
  tickets.set(ticket, { draft: form.dataset.draft, comments: sent.map((comment) => comment.name) });
  formData.set("ticket", ticket);
});

const ticket = new URLSearchParams(location.search).get("ticket");
const taken = tickets.get(ticket);
if (taken) {
  drafts.remove(taken.draft);
  taken.comments.forEach(comments.remove);
  tickets.remove(ticket);
}

// What the server has put back into a refused form is the draft from now on, and a reload does not send it again.
const refused = document.querySelector("form[data-refused]");
if (refused) {
  drafts.remove(refused.dataset.draft);
  refused.querySelectorAll(FIELDS).forEach(keep);
  history.replaceState(null, "", location.href);
}
