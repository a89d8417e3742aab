"""A program that sends one message with Apprise. In a process of its own it has a time limit, and logs no address."""

import json
import sys

import apprise

TIMEOUT_SECONDS = 30


def main() -> None:
    order = json.load(sys.stdin)
    services = apprise.Apprise()
    understood = services.add(order["urls"])
    results = list(services.notify(order["body"], order["title"], body_format="text", timeout=TIMEOUT_SECONDS))
    failed = [
        f"{result.name} did not take the message: check its URL in JKZ_NOTIFY." for result in results if not result
    ]
    if not (understood and results):
        failed.append("JKZ_NOTIFY holds something that is not an Apprise URL, such as slack://A/B/C.")
    print(json.dumps([[str(result.name) for result in results if result], failed]))


if __name__ == "__main__":
    main()
