"""Loaded by each Python program of a check, through PYTHONPATH, so that unittest and pytest report to jkz.

It runs in the project's own Python, which may be old, and so imports only the standard library.
"""

import os
import sys

FOLDER = os.path.dirname(os.path.abspath(__file__))
REPORTS = os.path.join(FOLDER, "reports")
# A runner that a test starts is that test's business: it may be meant to fail.
IS_NESTED = "JKZ_INSIDE_TESTS" in os.environ or "PYTEST_CURRENT_TEST" in os.environ


def new_name():
    """It sorts by time, since process ids can repeat."""
    import time

    return "%020d-%d" % (time.time() * 1e6, os.getpid())


def note_start():
    open(os.path.join(REPORTS, "started"), "a").close()


def watch_pytest(module):
    """pytest expands this variable in --junitxml, so that each of a check's runs has its own file."""
    os.environ["JKZ_REPORT"] = "nested" if IS_NESTED else new_name()
    if IS_NESTED:
        return
    note_start()
    finish = module.LogXML.pytest_sessionfinish

    def pytest_sessionfinish(self):
        """The command's own --junitxml outranks jkz's, so that file is copied."""
        import shutil

        finish(self)
        if os.path.dirname(self.logfile) != REPORTS and "PYTEST_CURRENT_TEST" not in os.environ:
            shutil.copyfile(self.logfile, os.path.join(REPORTS, new_name() + ".xml"))

    module.LogXML.pytest_sessionfinish = pytest_sessionfinish


def watch_unittest(module):
    original = module.TextTestRunner.run

    def run(runner, suite):
        if "JKZ_INSIDE_TESTS" in os.environ or "PYTEST_CURRENT_TEST" in os.environ:
            return original(runner, suite)
        note_start()
        started = []
        make_result = runner._makeResult
        runner._makeResult = lambda: recording(make_result(), started)
        os.environ["JKZ_INSIDE_TESTS"] = "1"
        try:
            result = original(runner, suite)
        finally:
            os.environ.pop("JKZ_INSIDE_TESTS", None)
            del runner._makeResult
        write_report(started, result)
        return result

    module.TextTestRunner.run = run


def recording(result, started):
    start_test = result.startTest

    def record(test):
        started.append(test.id())
        start_test(test)

    result.startTest = record
    return result


def write_report(started, result):
    import json

    statuses = dict.fromkeys(started, "passed")
    for test, _ in result.skipped + result.expectedFailures:
        statuses[test.id()] = "skipped"
    for test in [test for test, _ in result.failures + result.errors] + result.unexpectedSuccesses:
        statuses[getattr(test, "test_case", test).id()] = "failed"  # A subtest fails its test.
    unloaded = "unittest.loader._FailedTest."
    with open(os.path.join(REPORTS, new_name() + ".jsonl"), "w") as report:
        for name, status in statuses.items():
            case = [name, status]
            if name.startswith(unloaded):
                case = [name[len(unloaded) :], "unloaded"]
            report.write(json.dumps(case) + "\n")


class AfterImport:
    """Calls a function once a module has been imported, so that other programs pay nothing for this file."""

    def __init__(self, watchers):
        self.watchers = watchers

    def find_spec(self, name, path=None, target=None):
        watch = self.watchers.pop(name, None)
        if watch is None:
            return None
        import importlib.util

        spec = importlib.util.find_spec(name)
        if spec is None or not hasattr(spec.loader, "get_filename"):
            return spec
        execute = spec.loader.exec_module

        def execute_and_watch(module):
            execute(module)
            if module.__name__ == name:
                watch(module)

        spec.loader.exec_module = execute_and_watch
        return spec


def load_the_hidden_sitecustomize():
    """This file takes the place of the installation's own, which must still run."""
    sys.path[:] = [entry for entry in sys.path if os.path.abspath(entry) != FOLDER]
    this = sys.modules.pop("sitecustomize")
    try:
        __import__("sitecustomize")
    except ImportError:
        sys.modules["sitecustomize"] = this


if __name__ == "sitecustomize":
    sys.meta_path.insert(0, AfterImport({"unittest.runner": watch_unittest, "_pytest.junitxml": watch_pytest}))
    load_the_hidden_sitecustomize()
