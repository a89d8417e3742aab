"""What several of the browser's tests do."""

from tests.processes import until


def at_the_gate(jkz, issue="7", title="Export as CSV", plan="The plan."):
    jkz.reach("planning", issue, title=title)
    pass_plan(jkz, plan, issue)


def pass_plan(jkz, plan, issue="7"):
    jkz.succeed("architect", issue, report=plan)
    jkz.succeed("auditor", issue)
    jkz.succeed("curator", issue)


def button(page, name):
    return page.get_by_role("button", name=name, exact=True)


def middle(locator):
    box = locator.bounding_box()
    return box["x"] + box["width"] / 2, box["y"] + box["height"] / 2


def next_poll(page):
    """Wait until the page has asked for news, and dealt with the answer."""
    for _ in range(3):
        page.wait_for_event("response", lambda response: "jkz-seen" in response.request.headers)


def no_news(route):
    """For `page.route`: the page's polls hear of no change."""
    if "jkz-seen" in route.request.headers:
        route.fulfill(status=204)
    else:
        route.fallback()


def says(page, state):
    until(lambda: page.locator("#live").inner_text() == state, state)
