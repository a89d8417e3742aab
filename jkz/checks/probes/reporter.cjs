// A reporter for `node --test`. Node's own JUnit report names no file, and counts an empty file as a test.
"use strict";

const path = require("path");

function statusOf(type, test) {
  if (test.skip !== undefined && test.skip !== false) return "skipped";
  if (test.todo !== undefined && test.todo !== false) return "skipped";
  if (test.expectFailure && type === "test:pass") return "skipped";
  return type === "test:pass" ? "passed" : "failed";
}

module.exports = async function* report(events) {
  const names = []; // of the test that is being reported, and of those around it
  for await (const { type, data } of events) {
    if (type === "test:start") names.splice(data.nesting, names.length, data.name);
    if (type !== "test:pass" && type !== "test:fail") continue;
    const details = data.details || {};
    const status = statusOf(type, data);
    if (data.nesting === 0 && path.resolve(data.name) === data.file) {
      if (status === "failed") yield `${JSON.stringify([data.file, "unloaded"])}\n`;
      continue;
    }
    const followsItsTests = status === "passed" || (details.error || {}).failureType === "subtestsFailed";
    if (details.type === "suite" && followsItsTests) continue;
    const id = [data.file, ...names.slice(0, data.nesting), data.name].filter(Boolean).join("::");
    yield `${JSON.stringify([id, status])}\n`;
  }
};
