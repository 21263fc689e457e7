// Whatever comes from the server goes into the page as textContent, never as HTML.
import { Client, SSEClientTransport, StreamableHTTPClientTransport } from "@modelcontextprotocol/client";

const element = (id) => document.getElementById(id);
let client;
let previewed; // the arguments of the edit whose diff is shown

async function call(name, args) {
  const { content, isError } = await client.callTool({ name, arguments: args });
  if (name === "read_image" && !isError) return content.find((block) => block.type === "image");
  const body = JSON.parse(content[0].text);
  if (isError) throw new Error(body.error.message ?? body.message);
  return body;
}

function on(id, event, action) {
  element(id).addEventListener(event, async (happened) => {
    happened.preventDefault();
    try {
      element("status").textContent = await action();
      element("status").className = "";
    } catch (error) {
      element("status").textContent = error.message;
      element("status").className = "failed";
    }
  });
}

function setConnected(connected) {
  for (const fieldset of document.querySelectorAll(".needs-server")) fieldset.disabled = !connected;
}

function setPreview(args, diff = "") {
  previewed = args;
  element("diff").textContent = diff;
  element("apply").disabled = !args;
}

async function read(path) {
  const file = await call("read_file", { path });
  element("content").textContent = file.content;
  return file;
}

on("connect", "submit", async () => {
  setConnected(false);
  await client?.close();
  const url = new URL(element("url").value);
  const token = element("token").value;
  const Transport = url.pathname.endsWith("/sse") ? SSEClientTransport : StreamableHTTPClientTransport;
  client = new Client({ name: "web-example", version: "1.0.0" });
  try {
    await client.connect(new Transport(url, { requestInit: { headers: token ? { Authorization: `Bearer ${token}` } : {} } }));
  } catch (error) {
    throw new Error(`Cannot connect. Check the token, and --allow-origin ${location.origin}. (${error.message})`);
  }
  setConnected(true);
  return "Connected.";
});

on("read", "submit", async () => {
  const file = await read(element("path").value);
  return `Read ${file.truncated ? "the start of " : ""}${file.path}.`;
});

on("preview", "submit", async () => {
  setPreview();
  const args = { path: element("path").value, edits: [{ oldText: element("old").value, newText: element("new").value }] };
  const { diff, version } = await call("edit_file", { ...args, dry_run: true, include_diff: true });
  // With the version, Apply fails if the file is no longer the one that was previewed.
  setPreview({ ...args, expected_version: version }, diff.content);
  return "Previewed. Nothing has changed yet.";
});

on("apply", "click", async () => {
  const args = previewed;
  setPreview();
  await call("edit_file", args);
  await read(args.path);
  return "Applied.";
});

for (const id of ["path", "old", "new"]) element(id).addEventListener("input", () => setPreview());

on("show", "submit", async () => {
  const image = await call("read_image", { path: element("image-path").value, max_dimension: 1600 });
  element("image").src = `data:${image.mimeType};base64,${image.data}`;
  return "Image shown.";
});
