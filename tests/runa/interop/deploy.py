from typing import Literal

from pydantic import BaseModel

from runa import App, command


class Deployment(BaseModel):
    url: str
    status: str


@command(scope="write")
def deploy(service: str, *, env: Literal["staging", "production"]) -> Deployment:
    """Deploy a service.

    Args:
        service: Service name.
        env: Where it goes.
    """
    return Deployment(url=f"https://{env}.example.com/{service}", status="deployed")


app = App("my-tool", version="1.0.0")

if __name__ == "__main__":
    app.run()
