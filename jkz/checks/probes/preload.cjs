// Loaded by each Node program of a check, through NODE_OPTIONS, so that jest, vitest and `node --test` report to jkz.
"use strict";

const fs = require("fs");
const path = require("path");

const reports = path.join(__dirname, "reports");

// Gives the file for this run's report. A runner that a test starts gets none: it may be meant to fail.
function begin(suffix) {
  process.env.JKZ_INSIDE_TESTS = "1";
  fs.writeFileSync(path.join(reports, "started"), "");
  return path.join(reports, `${String(Date.now() * 1000).padStart(20, "0")}-${process.pid}${suffix}`);
}

function count(words, flag) {
  return words.filter((word) => word === flag || word.startsWith(`${flag}=`)).length;
}

function addArguments(...added) {
  const end = process.argv.indexOf("--");
  process.argv.splice(end < 0 ? process.argv.length : end, 0, ...added);
}

// Node has read its options by now, so the only way to add a reporter is to start it again.
function restartWithReporter() {
  const given = [...(process.env.NODE_OPTIONS || "").split(/\s+/), ...process.execArgv];
  const added = [];
  if (count(given, "--test-reporter") === 0) added.push("--test-reporter=spec");
  if (count(given, "--test-reporter-destination") === 0) added.push("--test-reporter-destination=stdout");
  const reporter = require("url").pathToFileURL(path.join(__dirname, "reporter.cjs"));
  added.push(`--test-reporter=${reporter}`, `--test-reporter-destination=${begin(".jsonl")}`);
  const words = [...process.execArgv, ...added, ...process.argv.slice(1)];
  const ended = require("child_process").spawnSync(process.execPath, words, { stdio: "inherit" });
  if (ended.signal) process.kill(process.pid, ended.signal);
  process.exit(ended.status === null ? 1 : ended.status);
}

if (!process.env.JKZ_INSIDE_TESTS && !process.env.PYTEST_CURRENT_TEST) {
  const program = path.basename(process.argv[1] || "").replace(/\.[cm]?js$/, "");
  const namesItsOwnFile = count(process.argv, "--outputFile") > 0;
  if (process.execArgv.includes("--test")) {
    if (process.allowedNodeEnvironmentFlags.has("--test-reporter")) restartWithReporter();
  } else if (program === "jest" && !namesItsOwnFile) {
    addArguments("--json", `--outputFile=${begin(".json")}`);
  } else if (program === "vitest" && !namesItsOwnFile) {
    if (count(process.argv, "--reporter") === 0) addArguments("--reporter=default");
    addArguments("--reporter=json", `--outputFile.json=${begin(".json")}`);
  }
}
