"""The example page in headless Chromium, with a real server. Screenshots are saved in pytest's temp directory."""

import shutil
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.support.external_programs import require_node, require_program, run_program
from tests.support.files import create_files, snapshot_directory
from tests.support.images import make_image
from tests.support.servers import start_http_server

MARKUP = '<img src=x onerror="document.title=1"><b>你好</b>'


@pytest.fixture(scope="module")
def page_origin(request, tmp_path_factory):
    """The origin of a loopback HTTP server for a fresh build of the example."""
    require_node(20)
    example_directory = request.config.rootpath / "examples/web"
    site_directory = tmp_path_factory.mktemp("web") / "site"
    shutil.copytree(example_directory, site_directory, ignore=shutil.ignore_patterns("node_modules"))
    run_program("npm", "ci", cwd=site_directory)
    run_program("npm", "run", "build", cwd=site_directory)
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=site_directory)) as server:
        threading.Thread(target=server.serve_forever).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


@pytest.fixture
def page(page_origin):
    browser_path = require_program("chromium", "chromium-browser", "google-chrome")
    expect.set_options(timeout=30_000)
    with sync_playwright() as playwright, playwright.chromium.launch(executable_path=browser_path) as browser:
        page = browser.new_page(viewport={"width": 900, "height": 760})
        page.goto(page_origin)
        yield page


def submit_form(page, button_name, expected_status, **field_values):
    """Fill the inputs whose ids are the keys of field_values, click button_name, and wait for expected_status."""
    for field_name, value in field_values.items():
        page.fill("#" + field_name.replace("_", "-"), value)
    page.get_by_role("button", name=button_name).click()
    expect(page.get_by_role("status")).to_contain_text(expected_status)


@pytest.mark.parametrize("token", ["", "a-token"])
@pytest.mark.parametrize("transport", ["http", "sse"])
def test_page_reads_previews_and_edits_file_without_rendering_its_markup(
    page, page_origin, working_directory, transport, token
):
    files = {"a.html": f"{MARKUP}\r\ncolour = red\r\n".encode(), "a.png": make_image("PNG")}
    create_files(working_directory, files)
    with start_http_server("--allow-origin", page_origin, transport=transport, env={"MCP_TOKEN": token}) as server:
        submit_form(page, "Connect", "Connected.", url=server.url, token=token)
        submit_form(page, "Read", "does not exist", path="<b>missing")
        submit_form(page, "Read", "Read /", path="a.html")
        submit_form(page, "Preview", "Previewed.", old="red", new="<i>blue</i>")
        expect(page.locator("#diff")).to_contain_text("+colour = <i>blue</i>")
        submit_form(page, "Show", "Image shown.", image_path="a.png")
        expect(page.locator("#image")).to_have_js_property("naturalWidth", 40)
        page.screenshot(path=working_directory.parent / "page.png", full_page=True)
        assert snapshot_directory(working_directory) == files
        assert page.locator("b, i, pre img").count() == 0
        submit_form(page, "Apply", "Applied.")
    expected_text = f"{MARKUP}\r\ncolour = <i>blue</i>\r\n"
    assert page.text_content("#content") == expected_text
    assert snapshot_directory(working_directory)["a.html"].decode() == expected_text


@pytest.mark.parametrize(
    ("server_token", "expected_http_status"), [("", 403), ("a-token", 401)], ids=["unlisted origin", "missing token"]
)
def test_unauthorized_page_fails_to_connect(page, server_token, expected_http_status):
    with start_http_server(env={"MCP_TOKEN": server_token}) as server:
        submit_form(page, "Connect", "Cannot connect", url=server.url)
        assert {record["status"] for record in server.read_log() if "refused" in record} == {expected_http_status}
