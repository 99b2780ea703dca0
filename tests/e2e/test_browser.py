"""Headless Chromium, driven by Playwright, as computer-use agents run it."""

import shutil
import subprocess
from pathlib import Path

import pytest

CHROMIUM = shutil.which("chromium")
PNG_SIGNATURE = b"\x89PNG\r\n\x1a\n"

pytestmark = [pytest.mark.long, pytest.mark.skipif(not CHROMIUM, reason="chromium is not installed")]

# It prints what the last page says, and the colour that a new page finds in the saved screenshot.
VISIT = """
const [library, executablePath] = process.argv.slice(1);
const pages = {
  "/": '<a href="/form">Order</a>',
  "/form": `<body style="font: 32px sans-serif"><input> <button>Send</button><p></p><script>
    document.querySelector("button").onclick = async () => {
      const reply = await fetch("/echo", {method: "POST", body: document.querySelector("input").value});
      document.querySelector("p").textContent = "Ordered " + await reply.text();
      document.body.style.background = "rgb(120, 200, 140)";
    };</script>`,
};
const server = require("http").createServer((request, response) => {
  if (request.url == "/echo") return request.pipe(response);
  if (request.url == "/shot.png") return require("fs").createReadStream("shot.png").pipe(response);
  response.setHeader("Content-Type", "text/html").end(pages[request.url]);
});
server.listen(0, "127.0.0.1", async () => {
  const args = ["--disable-gpu", "--disable-quic"];
  const browser = await require(library).chromium.launch({executablePath, args, timeout: 0});
  const page = await browser.newPage({viewport: {width: 640, height: 240}});
  page.setDefaultTimeout(0);
  await page.goto(`http://127.0.0.1:${server.address().port}/`);
  await page.click("a");
  await page.fill("input", "three pears");
  await page.click("button");
  console.log(await page.getByText("Ordered").textContent());
  await page.screenshot({path: "shot.png"});
  console.log(await page.evaluate(async () => {
    const canvas = new OffscreenCanvas(1, 1).getContext("2d");
    canvas.drawImage(await createImageBitmap(await (await fetch("/shot.png")).blob()), 0, 0);
    return canvas.getImageData(0, 0, 1, 1).data.join();
  }));
  await browser.close();
  server.close();
});
"""


@pytest.fixture
def playwright():
    """The folder of playwright-core, wherever Node finds it."""
    found = subprocess.run(
        ["node", "-p", "require.resolve('playwright-core')"], capture_output=True, text=True, check=False
    )
    if found.returncode != 0:
        pytest.skip("playwright-core is not installed in a folder on NODE_PATH")
    return Path(found.stdout.strip()).parent


@pytest.mark.variants("user", "ptrace")
def test_playwright_clicks_through_a_page_and_saves_a_screenshot(sandbox, playwright):
    options = ["--write", ".", "--read", playwright]
    done = sandbox.run("node", "-e", VISIT, playwright, CHROMIUM, options=options, check=True, timeout=280)
    assert done.stdout == "Ordered three pears\n120,200,140,255\n"
    assert (sandbox.work / "shot.png").read_bytes().startswith(PNG_SIGNATURE)
